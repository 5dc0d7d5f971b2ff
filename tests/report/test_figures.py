import html
import re

import pytest

from shrinkpath.report.figures import house_style, inline_svg, literal, page_axes


@pytest.mark.parametrize("name", ["$a_b$", r"$\frac{$", r"a\$b$", "</svg><script>", "房价 (万元)"])
def test_labels_are_drawn_as_written(name):
    ax = page_axes()
    with house_style():
        ax.set_yticks([0], [literal(name)])
    svg = inline_svg(ax)
    assert name in [html.unescape(text) for text in re.findall(r">([^<]*)</text>", svg)]
    assert "<script" not in svg
