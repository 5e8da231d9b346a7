"""Write docs/ops.md from the mapping tables.

python scripts/generate_ops_page.py
"""

from pathlib import Path

from graphport.console.support import FRAMEWORKS, HEADINGS, support_rows

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"
INTRODUCTION = """# Supported ops

`scripts/generate_ops_page.py` writes this page from the mappings; `graphport ops NAME` tells more about one op.

The columns speak of the op objects that an op becomes. "yes" means that a rule, a mapping or an expansion exists; some
attribute values and dtypes are [still refused](limits.md). Under Gradient, "-" means that none flows. `graphport
inspect` gives the exact answer for your model. ONNX ops that the standard defines by a function body are read through
that body, and are not listed.
"""


def page():
    parts = [INTRODUCTION]
    for framework, title in FRAMEWORKS.items():
        rows = [row for row in support_rows() if row["framework"] == framework]
        lines = [["Op", "Import", *HEADINGS.values(), "Becomes"], ["---"] * (len(HEADINGS) + 3)]
        lines += [[row["name"], "yes", *[row[key] for key in HEADINGS], ", ".join(row["ops"])] for row in rows]
        parts += [f"## From {title}: {len(rows)} ops\n", "".join(f"| {' | '.join(line)} |\n" for line in lines)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
