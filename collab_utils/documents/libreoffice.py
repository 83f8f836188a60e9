"""Conversions by LibreOffice, where it is installed."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from collab_utils._scratch import watched_folder
from collab_utils.documents import limits

PLACES: tuple[str, ...] = (
    "soffice",
    "libreoffice",
    "/Applications/LibreOffice.app/Contents/MacOS/soffice",
    r"C:\Program Files\LibreOffice\program\soffice.exe",
)
_IMPORT_FILTERS = {  # left to guess, LibreOffice opens a damaged file as plain text and reports success
    "doc": "MS Word 97",
    "xls": "MS Excel 97",
    "ppt": "MS PowerPoint 97",
    "rtf": "Rich Text Format",
    "odt": "writer8",
    "ods": "calc8",
    "odp": "impress8",
    "xlsb": "Calc MS Excel 2007 Binary",
    "docx": "MS Word 2007 XML",
    "xlsx": "Calc MS Excel 2007 XML",
    "pptx": "Impress MS PowerPoint 2007 XML",
}
_SETTINGS = (
    ("Office.Common/Security/Scripting", "DisableMacrosExecution", "true"),
    ("Office.Common/Security/Scripting", "MacroSecurityLevel", "3"),
    ("Office.Common/Security/Scripting", "DisableActiveContent", "true"),
    ("Office.Common/Security/Scripting", "BlockUntrustedRefererLinks", "true"),  # linked pictures
    ("Office.Writer/Content/Update", "Link", "2"),  # never
    ("Office.Calc/Content/Update", "Link", "1"),  # never, too: Calc numbers its choices differently
    ("Office.Calc/Formula/Load", "OOXMLRecalcMode", "0"),  # always
    ("Setup/L10N", "ooSetupSystemLocale", "en-US"),  # or text made by formulas would follow the computer's language
)


_ITEMS = "".join(
    f'<item oor:path="/org.openoffice.{path}"><prop oor:name="{name}"><value>{value}</value></prop></item>'
    for path, name, value in _SETTINGS
)
_PROFILE = f'<?xml version="1.0"?><oor:items xmlns:oor="http://openoffice.org/2001/registry">{_ITEMS}</oor:items>'


class NotConverted(Exception):
    """LibreOffice failed. The message says how."""


class NotInstalled(NotConverted):
    """The message says what installing LibreOffice would gain."""


def program() -> str | None:
    return next(filter(None, map(shutil.which, PLACES)), None)


def convert(load: Callable[[], bytes], suffix: str, target: str, purpose: str) -> bytes:
    """Convert a file to `target`, a suffix with optional filter settings. It is loaded only if LibreOffice is there."""
    if (soffice := program()) is None:
        raise NotInstalled(f"installing LibreOffice would {purpose}")
    with watched_folder() as (folder, watch):
        source = folder / f"work.{suffix}"
        source.write_bytes(load())
        # With a shared profile, the job would go to a LibreOffice that is already open, under the user's settings.
        profile = folder / "profile"
        (profile / "user").mkdir(parents=True)
        (profile / "user/registrymodifications.xcu").write_text(_PROFILE, encoding="utf-8")
        options = ["--headless", "--norestore", f"-env:UserInstallation={profile.as_uri()}"]
        job = [f"--infilter={_IMPORT_FILTERS[suffix]}", "--convert-to", target, "--outdir", str(folder / "out")]
        _run([soffice, *options, *job, str(source)], folder, watch)
        result = folder / "out" / f"work.{target.partition(':')[0]}"
        if not result.is_file():
            raise NotConverted("LibreOffice could not open it")
        return result.read_bytes()


def _run(command: list[str], folder: Path, watch: Callable[[int], None]) -> None:
    quiet = subprocess.DEVNULL
    environment = os.environ | dict.fromkeys(["TMPDIR", "TMP", "TEMP"], str(folder))  # it makes copies of its own
    try:
        process = subprocess.Popen(
            command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment, start_new_session=True
        )
        watch(process.pid)
        process.wait(limits.LIBREOFFICE_SECONDS)
    except OSError:
        raise NotConverted("LibreOffice could not be started") from None
    except subprocess.TimeoutExpired:
        raise NotConverted(f"LibreOffice took more than the limit of {limits.LIBREOFFICE_SECONDS} s") from None
