"""Lays out the plain docstrings for the site: a line that starts with a keyword is an item, and examples are code."""

import re

import griffe


class Layout(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            text = re.sub(r"^([a-z_]+(?:, [a-z_]+)*): ", r"\n- `\1`: ", obj.docstring.value, flags=re.M)
            obj.docstring.value = re.sub(r"^>>> .*(\n.+)*", r"```\n\g<0>\n```", text, flags=re.M)
