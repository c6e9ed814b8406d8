"""A launch as the output of a Jupyter cell."""

import base64
import html
import io

from npuemu.engine.launch import Launch
from npuemu.report.summary import print_summary


def display_bundle(launch: Launch) -> dict[str, str]:
    """The timeline above the summary, as HTML that holds no script; terminals and consoles take the plain text."""
    summary = io.StringIO()
    print_summary(launch, summary)
    page = f"<pre>{html.escape(summary.getvalue())}</pre>"
    if not launch.trace.dropped:
        from npuemu.report.pictures import timeline

        picture = io.BytesIO()
        timeline(launch, None).save(picture, "png")
        data = base64.b64encode(picture.getvalue()).decode()
        page = f'<img alt="Timeline" style="max-width:100%" src="data:image/png;base64,{data}">{page}'
    return {"text/plain": repr(launch), "text/html": page}
