"""A finished review, with the patient's real names and IDs in it again. Its methods may run in a thread."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import date
from typing import Any

from ClearConeLib.scene.aliases import with_facts
from ClearConeLib.scene.anonymiser import Anonymiser
from ClearConeLib.server.archive import Archive
from ClearConeLib.workflows.fraction import Fraction

Files = Iterator[tuple[str, bytes]]

_OBJECTS = ("rtstruct.dcm", "rtdose.dcm", "reg.dcm")


class Reviewed:
    def __init__(self, archive: Archive, anonymiser: Anonymiser, names_by_id: dict[str, str]) -> None:
        self._archive, self._anonymiser = archive, anonymiser
        self.figures: dict[str, Any] = anonymiser.aliases.restored(archive.figures)
        self.fractions: list[dict[str, Any]] = self.figures["fractions"]
        self.patient_name = names_by_id.get(self.figures["patient_id"], "")

    @property
    def has_every_fraction(self) -> bool:
        """Only then is a CBCT's place in the list its fraction's number."""
        return bool(plan := self.figures["plan"]) and plan["fractions"] == len(self.fractions)

    def title(self, number: int, date_form: str = "%Y-%m-%d") -> str:
        if self.has_every_fraction:
            return f"Fraction {number + 1}"
        acquired = self.fractions[number]["acquired"]
        return date.fromisoformat(acquired[:10]).strftime(date_form) if acquired else f"CBCT {number + 1}"

    def fraction(self, number: int) -> Fraction:
        return Fraction(self._archive, self.fractions[number]["folder"], self._anonymiser.aliases)

    def report_files(self) -> Files:
        aliases, born = self._anonymiser.aliases, self._anonymiser.birth_date(self.figures["patient_id"])
        page = aliases.restored_page(self._archive.read("report.html").decode())
        yield "report.html", with_facts(page, {"Born": born and f"{born[:4]}-{born[4:6]}-{born[6:]}"}).encode()
        figures = aliases.restored(json.loads(self._archive.read("review.json")))
        yield "review.json", json.dumps(figures, indent=2, ensure_ascii=False).encode()
        yield from self._restored("", "summed_dose.dcm")

    def dicom_files(self, number: int) -> Files:
        folder = f"{self.fractions[number]['folder']}/dicom"
        for count, content in enumerate(self._archive.read_folder(folder, "CT"), 1):
            yield f"CT{count:04}.dcm", self._anonymiser.restored(content)
        yield from self._restored(f"{folder}/", *_OBJECTS)

    def _restored(self, folder: str, *names: str) -> Files:
        for name in names:
            if folder + name in self._archive:
                yield name, self._anonymiser.restored(self._archive.read(folder + name))
