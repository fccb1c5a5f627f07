"""What else changes when the user chooses a volume."""

from __future__ import annotations

from ClearConeLib.scene.parameters import Role, chosen, clear_chosen, set_choices, set_chosen, set_values
from ClearConeLib.scene.volumes import Node
from ClearConeLib.workflows.patient_settings import PatientSettings
from ClearConeLib.workflows.results import Result, latest_sct


def choose(role: Role, node: Node, patients: PatientSettings) -> str:
    """Returns what the user should be told, if anything."""
    if role is Role.CBCT and node is not chosen(role):
        _start_over(node)
        are_kept = node and patients.bring_back(node)
        _return_to(latest_sct(node) if node else None)
        return "The settings are those of this patient's last synthetic CT." if are_kept else ""
    if role is Role.SCT:
        _return_to(node)
        return ""
    if role is Role.PLANNING_CT and node is not chosen(role):
        set_choices(same_patient=False)
    set_chosen(role, node)
    return ""


def _start_over(cbct: Node) -> None:
    """It may be another patient's, so no other scan stays chosen, and no value stays set."""
    clear_chosen(*Role)
    set_chosen(Role.CBCT, cbct)
    set_choices(values={}, shown="sct", same_patient=False, is_anchored=False)


def _return_to(node: Node) -> None:
    """A synthetic CT brings back its CBCT and its settings."""
    if sct := Result.of(node):
        if sct.cbct is not chosen(Role.CBCT):
            _start_over(sct.cbct)
        set_choices(model=sct.record.model, shown="sct", is_anchored=sct.settings.is_anchored)
        set_values(**sct.record.values)
        set_chosen(Role.STYLE_CT, sct.settings.style_ct)
    set_chosen(Role.SCT, node)
