"""The routes that go in front of MONAI Label's own. They are plain functions, so none blocks the event loop."""

import json
import secrets
from collections.abc import AsyncIterator
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, Depends, Form, HTTPException, Response, UploadFile
from fastapi.responses import FileResponse, StreamingResponse
from monailabel.config import settings
from monailabel.endpoints import train
from monailabel.endpoints.user.auth import RBAC
from monailabel.interfaces.utils.app import app_instance
from pydantic import BaseModel, ConfigDict, StrictInt
from requests_toolbelt import MultipartEncoder

from clearcone.errors import Code, InputError
from clearcone.operations.options import DEFAULT_MODEL
from clearcone.records.contours import StructureSet
from clearcone.server.held import HeldStructures
from clearcone.server.held_course import HeldCourse
from clearcone.server.parameters import Parameters, TaskParameters
from clearcone.server.results import Reply
from clearcone.server.routing import json_object, router_for, service
from clearcone.server.session import Session
from clearcone.server.tasks import AnchoredTranslation
from clearcone.server.transfer import read_upload

_BYTES = "application/octet-stream"
_PIECE_BYTES = 2**20


class _Request(BaseModel):
    """Beside these, any parameter that `/info` lists."""

    model_config = ConfigDict(extra="allow")
    model: str = DEFAULT_MODEL


class JobRequest(_Request):
    task: str = ""  # by default, translation


class PreviewRequest(_Request):
    slices: list[StrictInt]


router = router_for(settings.MONAI_LABEL_AUTH_ROLE_USER)


@router.post("/infer/{model}")
def infer(
    model: str,
    image: str = "",
    session_id: str = "",
    output: Literal["all", "image", "json"] = "all",
    params: Annotated[str, Form()] = "{}",
    file: UploadFile | None = None,
) -> Response:
    """Run a task on an earlier upload, a file or a stored study, and wait for the result."""
    result = service().start(_session_of(session_id, file, image), model, json_object(params)).result()
    about = json.dumps(result.about)
    if output == "json":
        return Response(about, media_type="application/json")
    if output == "image":
        return _download(result)
    name = f"result-{secrets.token_hex(8)}{result.suffix}"  # MONAI Label's client saves all results in one folder
    parts = MultipartEncoder({"params": (None, about, "application/json"), "image": (name, result.content(), _BYTES)})
    return _in_pieces(parts.to_string(), parts.content_type)


@router.put("/session/")
def upload(files: list[UploadFile], series: str | None = None, shading: bool = True) -> dict[str, Any]:
    """Keep a volume for later requests, and start on its shading. `series` chooses among DICOM series."""
    upload = read_upload(files, series)
    session = HeldStructures(upload) if isinstance(upload, StructureSet) else service().open(upload)
    if shading and isinstance(session, Session):
        session.prepare(service().bundle(DEFAULT_MODEL), Parameters())
    return {"session_id": service().sessions.add(session), "session_info": session.describe()}


@router.put("/session/course")
def upload_course(files: list[UploadFile], session_id: str = "") -> dict[str, Any]:
    """Keep an export's DICOM files for a review. `session_id` adds them to an earlier upload."""
    course = service().sessions.get_as(HeldCourse, session_id) if session_id else service().open_course()
    course.add(files)
    return {"session_id": session_id or service().sessions.add(course), "session_info": course.describe()}


@router.get("/session/{session_id}")
def describe_session(session_id: str) -> dict[str, Any]:
    return service().sessions.get(session_id).describe()


@router.delete("/session/{session_id}")
def close_session(session_id: str) -> dict[str, Any]:
    return service().sessions.remove(session_id).describe()


@router.post("/session/{session_id}/preview")
def preview(session_id: str, request: PreviewRequest) -> Response:
    """Some slices as little-endian int16. `X-Shape` is their (k, j, i) shape, and `X-Scale` how the scan was read."""
    bundle, given = service().bundle(request.model), request.model_extra or {}
    parameters = service().parameters(TaskParameters if given.get("anchor") else Parameters, bundle, given)
    anchoring = None
    if isinstance(parameters, TaskParameters):
        anchoring = AnchoredTranslation(parameters, lambda name: service().find(name).scan)
    session = service().sessions.get_as(Session, session_id)
    voxels, scale = session.preview(bundle, parameters, request.slices, anchoring)
    headers = {"X-Shape": ",".join(map(str, voxels.shape)), "X-Scale": json.dumps(scale)}
    return _in_pieces(voxels.astype("<i2", copy=False).tobytes(), _BYTES, headers)


@router.post("/session/{session_id}/jobs", status_code=HTTPStatus.ACCEPTED)
def start_job(session_id: str, request: JobRequest) -> dict[str, str]:
    """Work on the whole volume in the background."""
    sessions, given = service().sessions, request.model_dump(exclude={"task"})
    if request.task == "review":
        job = service().start_review(sessions.get_as(HeldCourse, session_id), given)
    else:
        job = service().start(sessions.get_as(Session, session_id), request.task or request.model, given)
    return {"job_id": sessions.get(session_id).keep(job)}


@router.get("/session/{session_id}/jobs/{job_id}")
def job_status(session_id: str, job_id: str) -> dict[str, Any]:
    return service().sessions.get(session_id).job(job_id).status()


@router.delete("/session/{session_id}/jobs/{job_id}")
def cancel_job(session_id: str, job_id: str) -> dict[str, Any]:
    job = service().sessions.get(session_id).job(job_id)
    job.work.cancel()
    return job.status()


@router.get("/session/{session_id}/jobs/{job_id}/result")
def job_result(session_id: str, job_id: str) -> Response:
    job = service().sessions.get(session_id).job(job_id)
    if job.work.state not in ("done", "failed"):
        raise HTTPException(HTTPStatus.CONFLICT, f"The job has no result: it is {job.work.state}.")
    return _download(job.result())


@router.post("/train/{model:path}", dependencies=[Depends(RBAC(settings.MONAI_LABEL_AUTH_ROLE_ADMIN))])
def start_training(model: str, params: Annotated[dict[str, Any] | None, Body()] = None, run_sync: bool = False) -> Any:
    """MONAI Label's own, but a bad request is refused now and not in the training process' log."""
    trainers = app_instance().trainers
    if model not in trainers:
        raise InputError(f"Cannot train {model!r}. Choose from: {', '.join(trainers)}.", Code.NOT_FOUND)
    trainers[model].check(params or {})
    return train.run_model(model, (params or {}) | {"model": model}, run_sync)


def _session_of(session_id: str, file: UploadFile | None, image: str) -> Session:
    if session_id:
        return service().sessions.get_as(Session, session_id)
    if file:
        return service().open(read_upload([file]))
    if image:
        return service().open_study(image)
    raise InputError("Send a file, a session_id, or as image the name of a stored study.")


def _download(result: Reply) -> Response:
    if isinstance(result.source, Path):
        return FileResponse(result.source, media_type=_BYTES, filename=f"result{result.suffix}")
    disposition = f'attachment; filename="result{result.suffix}"'
    return _in_pieces(result.content(), _BYTES, {"Content-Disposition": disposition})


def _in_pieces(content: bytes, media_type: str, headers: dict[str, str] | None = None) -> Response:
    """Sending it whole would copy it after the status has gone out, when a lack of memory can no longer be told."""
    if len(content) <= _PIECE_BYTES:
        return Response(content, media_type=media_type, headers=headers)

    async def pieces() -> AsyncIterator[bytes]:
        for start in range(0, len(content), _PIECE_BYTES):
            yield content[start : start + _PIECE_BYTES]

    headers = {**(headers or {}), "Content-Length": str(len(content))}
    return StreamingResponse(pieces(), media_type=media_type, headers=headers)
