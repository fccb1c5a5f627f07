"""What stands at the top of a report."""

from clearcone.records.header import Header


def patient_facts(header: Header) -> dict[str, str]:
    family, *others = header.identity.get("PatientName", "").partition("=")[0].split("^")
    born = header.identity.get("PatientBirthDate", "")
    return {
        "Patient": ", ".join(filter(None, (family, " ".join(others).strip()))) or "Not stated",
        "Patient ID": header.patient_id or "Not stated",
        "Born": born and f"{born[:4]}-{born[4:6]}-{born[6:]}",
    }
