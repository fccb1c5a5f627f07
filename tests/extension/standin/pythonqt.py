"""PythonQt's manners on PySide6: properties are attributes, signals go by signature, and nothing can be added."""

from enum import Enum

import shiboken6
from PySide6 import QtCore

from standin.checked_names import NAMES


class Wrapped:
    def __init__(self, target):
        object.__setattr__(self, "real", target)  # for tests, which act as the user

    def __getattr__(self, name):
        if name == "name":  # PythonQtClassInfo.cpp gives it to every QObject
            return self.real.objectName()
        self._check(name)
        if name == "className":
            return self.real.metaObject().className
        return self.real.property(name) if self._property(name) else wrap(getattr(self.real, name))

    def __setattr__(self, name, value):
        self._check(name)
        about = self._property(name)
        if not (about and about.isWritable()):
            raise AttributeError(f"{name} is no writable property")
        if not self.real.setProperty(name, int(value) if about.typeName() == "int" else value):
            raise AttributeError(f"{name} does not accept {value!r}")

    def __call__(self, *arguments):
        return wrap(self.real(*map(unwrap, arguments)))

    def connect(self, signature, slot):
        self._check(signature)
        name, _, parameters = signature.partition("(")
        count = 0 if parameters == ")" else 1
        getattr(self.real, name).connect(lambda *values: slot(*map(wrap, values[:count])))

    def _check(self, name):
        kind = self.real if isinstance(self.real, type) else type(self.real)
        if not any(name in NAMES.get(base.__name__, ("", ""))[1].split() for base in kind.__mro__):
            raise AttributeError(f"{kind.__name__}.{name} has not been checked against its source")

    def _property(self, name):
        if isinstance(self.real, QtCore.QObject) and (index := self.real.metaObject().indexOfProperty(name)) >= 0:
            return self.real.metaObject().property(index)
        return None


class Number(int):
    """An enum's value, which compares as an int."""

    def __new__(cls, member):
        number = super().__new__(cls, member.value)
        number.real_member = member
        return number


def wrap(value):
    if isinstance(value, Enum):
        return Number(value)
    if isinstance(value, list):
        return tuple(map(wrap, value))
    return Wrapped(value) if callable(value) or isinstance(value, shiboken6.Shiboken.Object) else value


def unwrap(value):
    return value.real if isinstance(value, Wrapped) else value.real_member if isinstance(value, Number) else value
