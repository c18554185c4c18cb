"""Public corpora that are known by name."""

from collections.abc import Iterator

from embzoo.compute.job import Job
from embzoo.corpus.filesource import file_source
from embzoo.corpus.source import Lines, Source
from embzoo.data import NamedFile

NAMED = {
    "text8": NamedFile(
        "text8", "https://mattmahoney.net/dc/text8.zip", "md5:3bea1919949baf155f99411df5fada7e"
    )
}


def named_source(name: str) -> Source:
    """Fetches nothing until it is read, so a wrong spec fails first."""
    file = NAMED[name]

    def read(job: Job) -> Iterator[Lines]:
        return file_source([str(file.fetch(job.listener.status))], {}).read(job)

    return Source("text", {"source": "named", "paths": [name]}, read, lambda: [name, file.sha256])
