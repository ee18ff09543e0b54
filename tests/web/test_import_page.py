from openpyxl import Workbook
from playwright.sync_api import expect

from entrep.library.ingest.jobs import Jobs, Order
from entrep.web.clinic.app import clinic_app
from entrep.web.serving import Address


def test_an_interrupted_upload_is_resumed_previewed_and_reported(small, serve, visit, lay):
    root = lay(
        {"BN0501/before surgery/a.png": None, "BN0501/after surgery/b.png": None, "BN0502/c.png": None}
        | {"t.csv": "Path,Bed\nc.png,Scope 2", "letter.pdf": b"%PDF", ".DS_Store": b"x"}
    )
    stopped = Jobs(small._session)
    place = stopped.place_for(stopped.open(Order(files=6)).id, "data/letter.pdf")
    place.parent.mkdir()
    place.write_bytes(b"%PDF")
    stopped.stop()
    client = serve(clinic_app(small, Address().allowed_hosts))
    page = visit(client, "/import")
    card = page.locator(".job").first
    expect(card).to_contain_text("This import was interrupted.")
    expect(card).to_contain_text("1 of 6 files have arrived")
    card.locator("input[webkitdirectory]").set_input_files(root)

    expect(card).to_contain_text("Files that name no patient: 3")
    page.get_by_label("Which folders are patients?").select_option(label="Folders such as BN0501, BN0502")
    expect(card.locator("td b")).to_have_text(["BN0501", "BN0502"])
    page.get_by_label("Column “Bed”").select_option(label="Device")
    expect(card.locator("li")).to_have_count(1)
    assert len(small) == 0
    page.get_by_role("button", name="Import these files").click()
    expect(card).to_contain_text("Files: 6 = 4 read + 1 clutter + 1 named with a cause")
    assert len(small.frames(patient="BN0501")) == 2 and len(small.frames(device="Scope 2")) == 1
    report = client.get(card.get_by_role("link", name="Download the full report").get_attribute("href"))
    assert "not read,data/letter.pdf," in report.text

    page.locator("#import-patient").fill("BN0503")
    page.locator("#choose-files").set_input_files(lay({"d.png": None}) / "d.png")
    expect(card.locator("td b")).to_have_text("BN0503")
    expect(page.locator("#import-patient")).to_have_value("")
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".job")).to_have_count(1)
    assert len(small) == 3


def test_a_preview_comes_into_view_with_its_notes_in_vietnamese(small, serve, visit, lay):
    root = lay({"a.png": None})
    workbook = Workbook()
    workbook.active.append(["Path", "Bed", "Patient"])
    workbook.active.append(["a.png", 4, "=B2"])
    workbook.save(root / "t.xlsx")
    client = serve(clinic_app(small, Address().allowed_hosts))
    page = visit(client, "/import", locale="vi", viewport={"width": 1100, "height": 600})
    page.locator("#choose-files").set_input_files([root / "a.png", root / "t.xlsx"])
    expect(page.get_by_role("button", name="Nhập các tệp này")).to_be_in_viewport()
    expect(page.locator(".job")).to_contain_text('trang tính "Sheet": các cột sau không được đọc: "Bed"')
    expect(page.locator(".job")).to_contain_text("công thức chưa lưu kết quả")


def test_a_server_that_starts_leaves_another_ones_export_alone(small, serve):
    (export := small._session.store.folder / "outgoing/a/frames.zip").parent.mkdir(parents=True)
    export.write_bytes(b"being downloaded")
    assert serve(clinic_app(small, Address().allowed_hosts)).get("/").is_success
    assert export.exists()
