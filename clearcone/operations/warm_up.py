"""Lets a door start slow work while it still reads the scans and loads torch. It imports nothing heavy."""

from clearcone.registration.process import start_ahead


def expect_registration(choice: object) -> None:
    if choice == "deformable":
        start_ahead()
