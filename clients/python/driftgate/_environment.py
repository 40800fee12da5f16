"""Finds the defaults that the user's config and OpenTelemetry already give."""

import os
import re
import sys
from pathlib import Path
from typing import Any


def fails_closed() -> bool:
    """Whether the user's config says to stop the agent when the gate cannot decide."""
    usual = os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME")
    folder = Path(usual or os.path.expanduser("~/.config"))
    path = Path(os.environ.get("DRIFTGATE_CONFIG") or folder / "driftgate" / "driftgate.toml")
    try:
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False

    # Only [gate] has these keys, and a fault elsewhere in the file must not open the gate.
    def says(key: str, value: str) -> bool:
        return (
            re.search(rf"^[^#\n]*\b{key}\s*=\s*['\"]{value}['\"]", text, re.MULTILINE) is not None
        )

    return says("fail", "closed") and not says("mode", "shadow")


def current_span() -> Any:  # noqa: ANN401 (OpenTelemetry, and so its types, may be absent)
    """The span that is being recorded, if the program uses OpenTelemetry."""
    tracers = [sys.modules.get("opentelemetry.trace")]
    # OpenInference keeps LangChain's spans out of the usual context.
    langchain = sys.modules.get("openinference.instrumentation.langchain")
    if langchain and langchain.LangChainInstrumentor().is_instrumented_by_opentelemetry:
        tracers.append(langchain)
    spans = (tracer.get_current_span() for tracer in tracers if tracer)
    return next((span for span in spans if span and span.is_recording()), None)


def service_name() -> str | None:
    """The name under which the daemon files this program's telemetry."""
    trace = sys.modules.get("opentelemetry.trace")
    source = current_span() or (trace and trace.get_tracer_provider())
    resource = getattr(source, "resource", None)
    name = resource and resource.attributes.get("service.name")
    return str(name) if name else os.environ.get("OTEL_SERVICE_NAME")


def traced_session() -> str | None:
    """The id under which the daemon files the current trace."""
    span = current_span()
    if span is None:
        return None
    named = (getattr(span, "attributes", None) or {}).get("session.id")
    return str(named or f"{span.get_span_context().trace_id:032x}")
