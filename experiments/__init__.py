"""The shipped studies, one module each: design, measurement, summary and figures."""
