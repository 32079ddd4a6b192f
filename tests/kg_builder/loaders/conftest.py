import io
from zipfile import ZipFile

import pytest

from kg_builder.loaders import read_sources


@pytest.fixture
def read(tmp_path):
    """Writes a file exactly as given, and reads it."""

    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sources([path], **options)

    return read


@pytest.fixture
def read_rules(read):
    """The location and text of each principle in a file."""

    def read_rules(name, content, **options):
        principles = read(name, content, **options).seed.principles
        return [(p.source.removeprefix(f"{name}:"), p.text) for p in principles]

    return read_rules


@pytest.fixture
def read_texts(read_rules):
    return lambda name, content: [text for _, text in read_rules(name, content)]


@pytest.fixture
def build_zip():
    def build_zip(files):
        with ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    return build_zip
