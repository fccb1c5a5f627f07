import pytest

from clearcone import Code, Header, InputError, Kind
from clearcone.records.pairing import PatientMatch, check_pair


def patient(patient_id, issuer=""):
    return Header(identity={"PatientID": patient_id, "IssuerOfPatientID": issuer})


@pytest.mark.parametrize(
    ("cbct", "ct", "match"),
    [
        (patient("7"), patient("7", "North"), PatientMatch.SAME_ID),
        (patient("7"), Header(), PatientMatch.UNCHECKED),
        (Header(kind=Kind.CT), Header(kind=Kind.CT), PatientMatch.UNCHECKED),
        (Header(kind=Kind.CBCT), Header(kind=Kind.SYNTHETIC_CT), PatientMatch.UNCHECKED),
    ],
)
def test_scans_that_may_belong_together_pass(cbct, ct, match):
    assert check_pair(cbct, ct) is check_pair(cbct, ct, same_patient=True) is match


@pytest.mark.parametrize("other", [patient("07", "North"), patient("7", "South")])
def test_another_patient_is_refused_unless_the_user_vouches(other):
    with pytest.raises(InputError, match="--same-patient") as refusal:
        check_pair(patient("7", "North"), other)
    assert refusal.value.code is Code.DIFFERENT_PATIENTS
    assert "--" not in refusal.value.cause
    assert check_pair(patient("7", "North"), other, same_patient=True) is PatientMatch.STATED_BY_USER


@pytest.mark.parametrize("kinds", [(Kind.CT, Kind.CBCT), (Kind.CT, None), (None, Kind.CBCT), (Kind.CBCT, Kind.CBCT)])
def test_scans_in_the_wrong_roles_are_refused_whoever_vouches(kinds):
    with pytest.raises(InputError) as refusal:
        check_pair(*(Header(kind=kind) for kind in kinds), same_patient=True)
    assert refusal.value.code is Code.WRONG_KIND_OF_SCAN
