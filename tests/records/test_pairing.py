from datetime import datetime

import pytest

from clearcone import Code, Header, InputError, Kind
from clearcone.records.pairing import PatientMatch, check_pair


def patient(patient_id, issuer="", **others):
    return Header(identity={"PatientID": patient_id, "IssuerOfPatientID": issuer, **others})


@pytest.mark.parametrize(
    ("cbct", "ct", "match"),
    [
        (patient("7"), patient("7", "North"), PatientMatch.SAME_ID),
        (patient("7", PatientName="A^B"), patient("7", PatientName="C^B"), PatientMatch.SAME_ID),
        (patient("7", PatientName="A^B"), patient("", PatientName="a^b^^"), PatientMatch.UNCHECKED),
        (patient("7"), Header(), PatientMatch.UNCHECKED),
        (Header(kind=Kind.CT), Header(kind=Kind.CT), PatientMatch.UNCHECKED),
        (Header(kind=Kind.CBCT), Header(kind=Kind.SYNTHETIC_CT), PatientMatch.UNCHECKED),
    ],
)
def test_scans_that_may_belong_together_pass(cbct, ct, match):
    assert check_pair(cbct, ct) is check_pair(cbct, ct, same_patient=True) is match


@pytest.mark.parametrize(
    "other",
    [
        patient("07", "North"),
        patient("7", "South"),
        patient("7", PatientBirthDate="19700101"),
        patient("", PatientName="C^D"),
    ],
)
def test_another_patient_is_refused_unless_the_user_vouches(other):
    own = patient("7", "North", PatientName="A^B", PatientBirthDate="19600101")
    with pytest.raises(InputError, match="--same-patient") as refusal:
        check_pair(own, other)
    assert refusal.value.code is Code.DIFFERENT_PATIENTS
    assert "--" not in refusal.value.cause
    assert check_pair(own, other, same_patient=True) is PatientMatch.STATED_BY_USER


@pytest.mark.parametrize("kinds", [(Kind.CT, Kind.CBCT), (Kind.CT, None), (None, Kind.CBCT), (Kind.CBCT, Kind.CBCT)])
def test_scans_in_the_wrong_roles_are_refused_whoever_vouches(kinds):
    with pytest.raises(InputError) as refusal:
        check_pair(*(Header(kind=kind) for kind in kinds), same_patient=True)
    assert refusal.value.code is Code.WRONG_KIND_OF_SCAN


def test_a_cbct_is_not_judged_by_its_own_sct_but_may_be_by_an_earlier_one():
    cbct = Header(kind=Kind.CBCT, acquired=datetime(2026, 3, 4))
    assert check_pair(cbct, Header(kind=Kind.SYNTHETIC_CT, acquired=datetime(2026, 3, 1))) is PatientMatch.UNCHECKED
    with pytest.raises(InputError, match="made from this CBCT"):
        check_pair(cbct, Header(kind=Kind.SYNTHETIC_CT, acquired=cbct.acquired))
