"""Widgets whose content is on screen only.

An ordinary widget's content is part of its state, which nbclient and some editors save in the notebook. These send
theirs to the browser as a message, which nothing saves. Each new view asks for it again.
"""

import html
from typing import Any

import traitlets
from anywidget import AnyWidget

_VIEW = """
function render({ model, el }) {
  el.textContent = model.get("placeholder");
  model.on("msg:custom", (message) => { el.innerHTML = message.markup; });
  el.addEventListener("change", (event) => model.send({ chosen: event.target.selectedIndex }));
  model.send({});
}
export default { render };
"""


class _Unsaved(AnyWidget):
    _esm = _VIEW
    placeholder = traitlets.Unicode().tag(sync=True)  # stands until the content arrives, and in a saved notebook

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.on_msg(lambda _, message, __: self._receive(message))

    def __repr__(self) -> str:
        """This is saved as the widget's plain text."""
        return self.placeholder

    def _receive(self, message: dict[str, int]) -> None:
        self._draw()

    def _draw(self, _: object = None) -> None:
        self.send({"markup": self._markup()})

    def _markup(self) -> str:
        raise NotImplementedError


class UnsavedHTML(_Unsaved):
    """Shows the markup in `value`."""

    value = traitlets.Unicode()

    def __init__(self, value: str = "", **traits: Any) -> None:
        super().__init__(value=value, **traits)
        self.add_class("widget-html").observe(self._draw, "value")

    def _markup(self) -> str:
        # The last two classes keep MathJax from reading a $ in someone's text as a formula.
        return f'<div class="jp-RenderedHTMLCommon tex2jax_ignore mathjax_ignore">{self.value}</div>'


class UnsavedSelect(_Unsaved):
    """A menu, or a list of several `rows`. Each of its `options` is a label and a value."""

    options: Any = traitlets.List()
    value = traitlets.Any()
    rows = traitlets.Int(1)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.observe(self._draw, "options")

    def _receive(self, message: dict[str, int]) -> None:
        if "chosen" in message:
            self.value = self.options[message["chosen"]][1]
        else:
            self._draw()

    def _markup(self) -> str:
        options = (
            f"<option{' selected' if value == self.value else ''}>{html.escape(label)}</option>"
            for label, value in self.options
        )
        return f'<select size="{self.rows}" style="width:100%;margin:2px 0;padding:4px">{"".join(options)}</select>'
