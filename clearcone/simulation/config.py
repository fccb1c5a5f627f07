"""Every range that the simulator draws from. A `_chance` is the share of slices that get the effect.

Strengths are given at severity 1 and shrink with the severity that each slice draws.
"""

from clearcone.config import Checked
from clearcone.simulation.draws import Range


class AnatomyConfig(Checked):
    """What varies in the patient, and so appears in both the CT and the CBCT."""

    size_ratio: Range = (0.85, 1.2)
    child_chance: float = 0.15
    child_size_ratio: Range = (0.45, 0.85)
    obese_chance: float = 0.12
    added_fat_mm: Range = (5.0, 45.0)
    fat_hu: Range = (-120.0, -85.0)
    aspect_ratio: Range = (0.9, 1.1)
    roll_rad: Range = (-0.15, 0.15)
    any_roll_chance: float = 0.1  # prone, or on one side
    shift_mm: Range = (-30.0, 30.0)
    off_centre_chance: float = 0.3
    off_centre_mm: Range = (-75.0, 75.0)
    bend_mm: float = 3.5
    phantom_chance: float = 0.07
    phantom_diameter_mm: Range = (140.0, 320.0)
    phantom_hu: Range = (-30.0, 110.0)
    rod_diameter_mm: Range = (8.0, 30.0)
    plastic_rod_hu: Range = (-220.0, 400.0)
    any_rod_hu: Range = (-1400.0, 1300.0)  # draws below -1000 are air
    lesions: int = 2
    lesion_diameter_mm: Range = (7.0, 55.0)
    lesion_contrast_hu: Range = (30.0, 130.0)  # of either sign
    nodules: int = 1
    nodule_diameter_mm: Range = (4.0, 25.0)
    nodule_contrast_hu: Range = (200.0, 900.0)  # from ground glass to solid
    gas_chance: float = 0.5
    gas_diameter_mm: Range = (3.5, 25.0)
    seed_chance: float = 0.25
    seed_diameter_mm: Range = (1.2, 5.0)
    seed_contrast_hu: Range = (400.0, 2000.0)
    bolus_chance: float = 0.2
    bolus_thickness_mm: Range = (3.0, 20.0)
    bolus_hu: Range = (-60.0, 100.0)
    mask_chance: float = 0.12
    mask_thickness_mm: Range = (1.5, 3.5)
    mask_hu: Range = (-400.0, 150.0)
    skin_gap_mm: Range = (-4.0, 8.0)  # draws below 0 lie on the skin


class ScannerConfig(Checked):
    """What the CBCT gets wrong."""

    severity: Range = (0.35, 1.1)
    calibrated_chance: float = 0.15
    calibrated_severity: Range = (0.0, 0.12)
    perfect_chance: float = 0.08  # the CT itself, so that models learn to leave right input alone
    # Field of view
    large_field_mm: Range = (384.0, 475.0)
    small_field_chance: float = 0.55
    small_field_mm: Range = (220.0, 300.0)
    cone_end_chance: float = 0.05
    cone_end_ratio: Range = (0.4, 1.0)
    extrapolation_mm: Range = (1.2, 120.0)
    blanked_surroundings_chance: float = 0.15
    # Spectrum and sharpness
    bone_contrast_change: Range = (-0.35, 0.2)
    blur_chance: float = 0.6
    blur_mm: Range = (0.0, 1.4)
    glare_chance: float = 0.5
    glare_share: Range = (0.0, 0.35)
    glare_mm: Range = (5.0, 50.0)
    hardening_per_attenuation: Range = (0.0, 0.025)
    # Scatter
    scatter_to_primary: Range = (0.1, 9.0)  # behind the thickest part
    overcorrected_chance: float = 0.2
    overcorrected_scatter_to_primary: Range = (0.03, 0.4)
    scatter_width_mm: Range = (40.0, 250.0)
    bow_tie_chance: float = 0.6
    bow_tie_attenuation: Range = (0.0, 3.0)  # at the detector's edge
    drift_attenuation: Range = (0.0, 0.06)
    shoulders_chance: float = 0.2
    shoulders_attenuation: Range = (0.1, 1.0)  # that the rays through both shoulders read too low
    shoulders_half_height_mm: Range = (12.0, 45.0)
    shoulders_spread_rad: Range = (0.1, 0.35)  # of the views that pass through both
    # Detector
    photons_per_ray: Range = (1.5e4, 3e6)
    noise_blur_mm: Range = (0.0, 1.1)
    ring_chance: float = 0.3
    ring_attenuation: Range = (0.0, 0.006)
    # Motion and sampling
    motion_chance: float = 0.7
    motion_mm: Range = (0.0, 20.0)
    airway_motion_chance: float = 0.4  # swallowing, and gas that moves in the bowel
    airway_motion_mm: Range = (1.0, 7.0)
    sparse_chance: float = 0.25  # one phase of a 4D scan
    sparse_view_share: Range = (0.1, 0.5)
    breath_views: Range = (4.0, 12.5)
    # Metal
    metal_chance: float = 0.1
    metal_diameter_mm: Range = (2.0, 30.0)
    metal_density: Range = (4.0, 16.0)
    metal_hardening: Range = (0.02, 0.15)
    # Calibration
    gain_error: Range = (-0.08, 0.08)
    uncalibrated_chance: float = 0.45
    uncalibrated_gain_error: Range = (-0.45, 0.3)
    patchiness: Range = (0.0, 0.06)
    blotch_chance: float = 0.35
    blotchiness: Range = (0.0, 0.035)
    cupping_chance: float = 0.6
    cupping: Range = (-0.65, 0.2)
    cupping_power: Range = (1.0, 6.0)
    tilt_chance: float = 0.4
    tilt: Range = (0.0, 0.2)
    crescent_chance: float = 0.45
    crescent_log_gain: Range = (0.0, 0.8)  # at the field's edge
    crescent_power: Range = (1.0, 5.0)
    rim_chance: float = 0.65
    rim_gain: Range = (-1.0, 4.0)
    rim_width_mm: Range = (3.0, 48.0)
    edge_ring_chance: float = 0.25
    edge_ring_density: Range = (0.0, 1.0)
    edge_ring_mm: Range = (1.5, 5.0)
    haze_chance: float = 0.4
    haze_density: Range = (-0.08, 0.35)


class SimulationConfig(Checked):
    anatomy: AnatomyConfig = AnatomyConfig()
    scanner: ScannerConfig = ScannerConfig()
