"""Attempts as OpenTelemetry spans, for jobs whose caller has a tracer."""
