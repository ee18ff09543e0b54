"""What a person does in the clinic app."""

import base64

from playwright.sync_api import expect

_SEND_FILES = """([kind, files]) => {
    const transfer = new DataTransfer();
    for (const [name, data] of files) {
        transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
    }
    const options = { bubbles: true, cancelable: true, dataTransfer: transfer, clipboardData: transfer };
    const event = new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options);
    document.querySelector(".box").dispatchEvent(event);
}"""


def drop(page, files, way="drop"):
    """`files` maps names to contents. `way` may also be "paste"."""
    page.evaluate(
        _SEND_FILES, [way, [(name, base64.b64encode(data).decode()) for name, data in files.items()]]
    )


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def settled(page):
    """Wait until the page that was asked for is shown."""
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page


def search(page, words):
    page.locator("[name=words]").fill(words)
    page.keyboard.press("Enter")


def tile(page, frame):
    return page.locator(f'.tile[data-frame="{frame}"]')


def shown_frames(page):
    return settled(page).locator(".tile").evaluate_all("tiles => tiles.map((tile) => +tile.dataset.frame)")
