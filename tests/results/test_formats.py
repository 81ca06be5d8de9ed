"""Test the export of results as Markdown, LaTeX, HTML, tidy frames and graph files."""

import re
import sys
import warnings
from html.parser import HTMLParser

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from causaldir import compare, direction_test, hsic_test, orient, orient_pairs, tra
from causaldir.core.errors import ArgumentError
from causaldir.graph.graph import Edge, Graph
from causaldir.results import Summary
from causaldir.results.formats.latex_text import escape_latex

MARKUP_NAME = r"1. <b>*a*_ $x|y$ [z](u) #&amp; 5% \end{x} `q` ~^"
ANALYSES = {
    "orient": lambda data: orient(data, MARKUP_NAME, "y"),
    "tra": lambda data: tra(data, MARKUP_NAME, "y"),
    "direction_test": lambda data: direction_test(data, MARKUP_NAME, "y"),
    "hsic_test": lambda data: hsic_test(data[MARKUP_NAME], data.y),
    "compare": lambda data: compare(data, MARKUP_NAME, "y", methods=["reci"]),
    "orient_pairs": orient_pairs,
    "by": lambda data: orient(data.assign(g=data.index % 2), MARKUP_NAME, "y", by="g"),
    "fit": lambda data: direction_test(data, MARKUP_NAME, "y").fits["forward"].summary(),
}


@pytest.fixture(params=ANALYSES)
def result(request, base):
    return ANALYSES[request.param](base.rename(columns={"x": MARKUP_NAME}))


def parse_html(html):
    """Return the text nodes of `html`, and the set of its tags."""
    text_nodes, tags = [], set()
    parser = HTMLParser()
    parser.handle_data = text_nodes.append
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(html)
    return [text.strip() for text in text_nodes], tags


@pytest.mark.parametrize("output_format", ["markdown", "html"])
def test_rendering_preserves_text_and_escapes_markup(result, output_format):
    summary, html = result.summary(), result.to_html()
    if output_format == "markdown":
        html = MarkdownIt("js-default").render(result.to_markdown())
    text_nodes, tags = parse_html(html)
    expected = {*summary.paragraphs, *(text for _, text in summary.facts)}
    for table in summary.tables:
        expected.update(*table)
    assert expected <= {*text_nodes, ""}
    assert not tags & {"a", "em", "code", "ol", "h1", "s"}
    notebook_output = getattr(summary, f"_repr_{output_format}_")()
    assert notebook_output == getattr(result, f"to_{output_format}")()


def test_latex_escapes_markup_in_column_names(result):
    latex = result.to_latex()
    assert r"\textless{}b\textgreater{}{*}a{*}\_ \$x\textbar{}y\$" in latex
    assert r"\#\&amp; 5\% \textbackslash{}end\{x\}" in latex
    opened = re.findall(r"\\begin(\{\w+\})", latex)
    closed = re.findall(r"\\end(\{\w+\})", latex)
    assert sorted(opened) == sorted(closed)


@pytest.mark.parametrize("function", [orient, direction_test, compare, orient_pairs])
def test_tidy_and_glance_include_covariates_and_notes(base, rng, function):
    data = base.assign(z=rng.normal(size=200), y=base.y.clip(lower=-1))
    options = {"methods": ["combined"]} if function is compare else {}
    variables = ["x", "y"] if function is orient_pairs else "y ~ x"
    with warnings.catch_warnings(action="ignore"):
        result = function(data, variables, adjust="~ z", **options)
    for frame in (result.tidy(), result.glance()):
        assert frame.adjust[0] == "~ z"
        assert "like a floor" in frame.notes[0]


def test_screening_exports_edges_to_dot_and_dagitty(base, rng):
    data = pd.DataFrame({'say "y"': base.y, "x": base.x, "old": base.x + rng.normal(size=200) > 0})
    screen = orient_pairs(data[['say "y"', "x"]])
    assert screen.to_dot() == 'digraph {\n  "say \\"y\\"";\n  "x";\n  "x" -> "say \\"y\\"";\n}\n'
    assert screen.to_dagitty() == 'dag {\n  "say \\"y\\""\n  "x"\n  "x" -> "say \\"y\\""\n}\n'
    assert '"old" -> "x" [style=dashed];' in orient_pairs(data, tiers=["old", "x"]).to_dot()


@pytest.mark.parametrize(
    ("name", "dot_node", "dagitty_node"),
    [
        ("%fat", '"%fat" [label="%fat"]', '"%fat"'),
        ("a\\b", r'"a\b" [label="a\\b"]', r'"a\b"'),
        ("a\\", r'"a\ " [label="a\\"]', r'"a\ "'),
        ("a&amp;b", '"a&amp;b" [label="a&amp;amp;b"]', '"a&amp;b"'),
        ("ą\xa0≥", '"ą\xa0≥"', '"ą\xa0≥"'),
        ("node", '"node"', '"node " [label="node"]'),
        ("graph", '"graph"', '"graph " [label="graph"]'),
        ("constructor", '"constructor"', '"constructor " [label="constructor"]'),
    ],
)
def test_graph_formats_label_a_node_whose_id_cannot_show_its_name(name, dot_node, dagitty_node):
    assert Graph((name,), ()).to_dot() == f"digraph {{\n  {dot_node};\n}}\n"
    assert Graph((name,), ()).to_dagitty() == f"dag {{\n  {dagitty_node}\n}}\n"


def test_names_that_display_alike_remain_distinct_nodes():
    edges = (Edge("a\nb", "a b"), Edge("node", "node "))
    text = Graph(("a\nb", "a b", "node", "node "), edges).to_dagitty()
    assert '"a b " -> "a b"\n  "node  " -> "node "\n' in text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("www.example.org", r"www\.example\.org"),
        ("https://a.b", r"https\://a.b"),
        (":smile:", r"\:smile:"),
        ("p = 0.5: e.g. this", "p = 0.5: e.g. this"),
    ],
)
def test_markdown_escapes_automatic_links(name, expected):
    assert Summary("", [], [], [f"see {name}"], []).to_markdown() == f"see {expected}\n"


def test_a_no_break_space_is_kept_and_a_bidirectional_override_is_escaped():
    summary = Summary("", [], [], ["a\xa0b\u202e"], [])
    for text in (str(summary), summary.to_html(), summary.to_markdown()):
        assert "a\xa0b" in text
        assert "\u202e" not in text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("CO₂", r"CO\textsubscript{2}"),
        ("µg/m³", r"$\mu$g/m\textsuperscript{3}"),
        ("a\xa0≥ 5", r"a~$\geq$ 5"),
        ("ą", r"\UseTextAccent{T1}{\k}{a}"),
        ("o\u0308ß", r"\"{o}\ss{}"),
        ("ệ", r"\d{\mbox{\^{e}}}"),
        ("β\u0302", r"$\hat{\mbox{$\beta$}}$"),
        ("\N{FULLWIDTH PERCENT SIGN}", r"{\%}"),
        ("ж", r"\causaldirchar{ж}{0436}"),
    ],
)
def test_latex_escapes_non_ascii_characters(name, expected):
    assert escape_latex(name) == expected
    latex = Summary(name, [], [], [], []).to_latex()
    assert (r"\providecommand" in latex) == (not expected.isascii())


@pytest.mark.parametrize(("text", "tabular_count"), [("short", 4), ("long word " * 15, 14)])
def test_latex_splits_a_long_table_and_repeats_its_header(text, tabular_count):
    rows = [[f"row{index}", text] for index in range(80)]
    latex = Summary("", [], [[["header", "text"], *rows]], [], []).to_latex()
    assert latex.count(r"\begin{tabular}") == latex.count("header") == tabular_count
    assert re.findall(r"row\d+", latex) == [row[0] for row in rows]


def test_latex_allows_line_breaks_only_in_long_words():
    assert escape_latex("ab c_d", max_word_length=2) == r"ab c\allowbreak{}\_\allowbreak{}d"


def test_a_frame_renders_escaped_and_in_full_without_jinja2(base, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    frame = orient_pairs(base.rename(columns={"x": "CO₂_%"})).tidy()
    summary = Summary.from_frame(frame)
    assert [name for table in summary.tables for name in table[0][1:]] == list(frame)
    assert r"CO\textsubscript{2}\_\%" in summary.to_latex()
    assert max(map(len, str(summary).splitlines())) <= 80
    with pytest.raises(ArgumentError, match="not Series"):
        Summary.from_frame(frame.x)
