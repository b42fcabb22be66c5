"""A module's control-flow graphs in Graphviz's language, with each pointer's bound."""

from __future__ import annotations

from pinfold import ssa
from pinfold.frontends.text.printer import IlLines, Spelling
from pinfold.semantics import Module, TypeTrait


def _label(lines: list[str]) -> str:
    """A Graphviz label of left-aligned lines, in which nothing is markup."""
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "".join(f"{line}\\l" for line in escaped) + '"'


def _edge_labels(end: ssa.Terminator) -> list[object]:
    if isinstance(end, ssa.Branch):
        return ["true", "false"]
    return [*end.cases, "else"] if isinstance(end, ssa.Switch) else [""]


def draw_module(module: Module[ssa.Function]) -> str:
    spelling = Spelling(module)
    out = ["digraph module {", '  node [shape=box, fontname="monospace"];']
    for number, (name, function) in enumerate(module.functions.items()):
        text = IlLines(spelling, function)
        nodes = {block: f"n{number}_{index}" for index, block in enumerate(text.order)}
        out += [f"  subgraph cluster_{number} {{", f"    label={_label([spelling.header(name, *function.signature)])};"]
        for block, lines in zip(text.order, text.blocks(), strict=True):
            results = [each.result for each in block.instructions if isinstance(each, ssa.Call)]
            for index, result in enumerate(results, 1):
                if result and TypeTrait.REFERENCE in result.type.traits:
                    lines[index] += f"  // {spelling.type(result.type)}"
            out.append(f"    {nodes[block]} [label={_label(lines)}];")
            end = block.terminator
            out += [
                f'    {nodes[block]} -> {nodes[edge.target]} [label="{label}"];'
                for edge, label in zip(end.edges, _edge_labels(end), strict=False)
            ]
        out.append("  }")
    if layouts := list(spelling.declarations()):
        out.append(f"  layouts [shape=note, label={_label(layouts)}];")
    return "\n".join([*out, "}", ""])
