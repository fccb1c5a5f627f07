"""What all of ClearCone's routes share: who may call them, and how a failure is answered."""

import json
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from monailabel.endpoints.user.auth import RBAC
from monailabel.interfaces.exception import ImageNotFoundException, LabelNotFoundException
from monailabel.interfaces.utils.app import app_instance

from clearcone.errors import Code, InputError, explained
from clearcone.server.results import error_fields
from clearcone.server.service import Service

_STATUS_BY_CODE = {Code.NOT_FOUND: HTTPStatus.NOT_FOUND, Code.OUT_OF_MEMORY: HTTPStatus.SERVICE_UNAVAILABLE}


class _ExplainingRoute(APIRoute):
    """Answers the user's errors with their message. Handlers cannot be added to an app that has started."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                return await handle(request)
            except (InputError, MemoryError) as error:
                return _refusal(explained(error))
            except (ImageNotFoundException, LabelNotFoundException):
                return _refusal(InputError("There is no such stored study or label.", Code.NOT_FOUND))
            except json.JSONDecodeError as error:
                return _refusal(InputError(f"A field holds no valid JSON: {error}."))
            except CancelledError as error:
                raise HTTPException(HTTPStatus.CONFLICT, "The work was cancelled.") from error

        return answer


def _refusal(error: InputError) -> Response:
    status = _STATUS_BY_CODE.get(error.code, HTTPStatus.BAD_REQUEST)
    return JSONResponse({"detail": str(error), **error_fields(error)}, status)


def router_for(role: str) -> APIRouter:
    """`role` counts only under MONAI Label's own authentication."""
    return APIRouter(route_class=_ExplainingRoute, dependencies=[Depends(RBAC(role))])


def service() -> Service:
    return app_instance().service


def json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(parsed := json.loads(text or "{}"), dict):
            return parsed
    raise InputError("params must be a JSON object.")
