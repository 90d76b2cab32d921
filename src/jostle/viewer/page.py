"""Adjusts what viser's page has no setting for: its title, its number boxes and its arrow keys."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from viser import ViserServer

# viser rewrites a number box after every key, which turns "-0" into "0", and whenever its value changes.
# So the user types into a plain copy of the box, which passes its text on to the real one beneath it.
_NUMBER_BOXES = """
document.addEventListener("focusin", ({target: box}) => {
  if (!box.matches(".mantine-NumberInput-input") || box.isCopy) return;
  const copy = Object.assign(box.cloneNode(), {isCopy: true});
  const setText = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set;
  copy.oninput = () => {
    const number = Number(copy.value.replace(",", ".").replace("−", "-"));
    if (!/[0-9]/.test(copy.value) || !Number.isFinite(number)) return;
    setText.call(box, number.toFixed(9));
    box.dispatchEvent(new Event("input", {bubbles: true}));
  };
  copy.onkeydown = (event) => {
    if (event.key === "Enter" || event.key === "Escape") copy.blur();
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    box.dispatchEvent(new KeyboardEvent("keydown", event));
    setTimeout(() => (copy.value = box.value));
  };
  copy.onblur = () => {
    box.inert = false;
    copy.remove();
  };
  Object.assign(copy.style, {position: "absolute", left: 0, top: 0});
  box.after(copy);
  copy.focus();
  copy.select();
  box.inert = true;  // or it would take the focus back
});
"""

# The keys that move a slider would also reach the document, where they turn the camera.
_SLIDER_KEYS = """
document.body.addEventListener("keydown", (event) => {
  if (event.key.startsWith("Arrow") && event.target.closest(".mantine-Slider-root")) event.stopPropagation();
});
"""

_WIDER_BOXES = """
document.head.appendChild(document.createElement("style")).textContent =
  ".mantine-NumberInput-root {width: 3.6rem !important}";
"""


def adjust_page(server: ViserServer, title: str) -> None:
    """Have every browser run the adjustments. One that reconnects gets the script again."""
    from viser._messages import RunJavascriptMessage

    once = _NUMBER_BOXES + _SLIDER_KEYS + _WIDER_BOXES
    script = (
        f"document.title = {json.dumps(title)}; if (!window.isAdjusted) {{{once}}} window.isAdjusted = true;"
    )
    server._websock_server.queue_message(RunJavascriptMessage(script))
