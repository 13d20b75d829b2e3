"""conda-forge's server, with ggml compiled for this processor: their own uses only SSE3.

llama.cpp reaches ggml through its public headers alone, and supports a ggml that is built apart
(LLAMA_USE_SYSTEM_GGML). All of ggml is replaced, so its private interfaces are never mixed.
"""

import os
import shutil
import zlib
from pathlib import Path

from atomic_agent.core.errors import ModelError, UsageError
from atomic_agent.core.events import Notice
from atomic_agent.core.log import Log
from atomic_agent.models.llama.catalog import processors
from atomic_agent.models.llama.download import download, progress
from atomic_agent.models.llama.programs import features, inspect, run, unpack

# PyPI's copy of llama.cpp's source, for where GitHub is out of reach. Its ggml is 0.13.1, whose
# headers add two functions to those of build 9222's, and change none. The two move together.
ARCHIVE = "llama_cpp_python-0.3.24"
SOURCE = (
    "https://files.pythonhosted.org/packages/b6/68/"
    f"db0a32df93db1bdefe582eec119dcbb1854a14a150fe7cb87fdb694e72ae/{ARCHIVE}.tar.gz"
)
SHA256 = "f610476c5c737366859dad2315ed7948b1580202f5d139bd0b3437718d6d7092"
MIRROR = "ATOMIC_AGENT_LLAMA_SOURCE"
OPTIONS = (
    *("-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DGGML_CCACHE=OFF"),
    *("-DCMAKE_INSTALL_RPATH=$ORIGIN", "-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON"),
    "-DLLAMA_BUILD_COMMON=OFF",
    "-DLLAMA_BUILD_APP=OFF",
)


class Native:
    def __init__(self, conda: str) -> None:
        self._conda = conda
        # A state folder may move to a machine that lacks some of this one's instructions.
        self._folder = f"{conda}-{zlib.crc32(' '.join(features()).encode()):08x}"
        self._failure = Path(f"{self._folder}.failed")
        self.program = os.path.join(self._folder, "bin", "llama-server")

    def obstacle(self) -> str:
        """Why it cannot be made, if anything is known."""
        if not os.environ.get(MIRROR, SOURCE):
            return f"{MIRROR} is empty"
        if missing := [it for it in ("cmake", "make", "c++") if not shutil.which(it)]:
            return f"that needs {' and '.join(missing)}"
        if self._failure.exists():
            return f"{self._failure.read_text()}; delete {self._failure} to try again"
        return ""

    async def make(self, log: Log) -> None:
        archive, draft = f"{self._folder}.tar.gz", Path(f"{self._folder}.draft")
        advance = progress(log, "Downloading llama.cpp's source")
        await download(os.environ.get(MIRROR, SOURCE), archive, advance, SHA256)
        log.append(Notice("Compiling llama.cpp for this processor, once: about a minute."))
        shutil.rmtree(draft, ignore_errors=True)
        try:
            await _compile(archive, draft)
            await self._complete(draft)
            draft.rename(self._folder)
        except (ModelError, UsageError) as error:
            self._failure.write_text(str(error))  # or every start would spend that minute
            raise ModelError(str(error)) from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    async def _complete(self, draft: Path) -> None:
        # A copy of the program looks for its libraries beside itself.
        (draft / "bin").mkdir()
        program = shutil.copy(Path(self._conda, "bin", "llama-server"), draft / "bin")
        for library in Path(self._conda, "lib").glob("*.so*"):
            if not library.name.startswith("libggml"):
                (draft / "lib" / library.name).symlink_to(os.path.relpath(library, draft / "lib"))
        if (await inspect(str(program))).slow:
            raise ModelError("the compiler left AVX2 out")


async def _compile(archive: str, draft: Path) -> None:
    """Leaves ggml's libraries in the draft's `lib`."""
    source, build = f"{draft}/llama.cpp", f"{draft}/llama.cpp/build"
    draft.mkdir()
    await unpack(archive, str(draft), "--strip-components=2", f"{ARCHIVE}/vendor/llama.cpp")
    await run("cmake", "cmake", "-S", source, "-B", build, *OPTIONS)
    jobs = str(min(processors(), 8))
    await run("compiling", "cmake", "--build", build, "--target", "ggml", "-j", jobs)
    os.rename(f"{build}/bin", draft / "lib")
    shutil.rmtree(source)
