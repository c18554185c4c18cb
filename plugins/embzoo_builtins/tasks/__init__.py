"""The built-in evaluation tasks and the test sets known by name."""

from embzoo.plugin import hookimpl
from embzoo.plugin.tasks import Task
from embzoo_builtins.tasks.analogy import Analogy
from embzoo_builtins.tasks.choices import Completion, Synonyms
from embzoo_builtins.tasks.similarity import Sentences, Similarity
from embzoo_builtins.tasks.withheld import Heldout, NextItem, Perplexity


@hookimpl
def embzoo_tasks() -> list[type[Task]]:
    return [Similarity, Analogy, Synonyms, Completion, Sentences, Heldout, NextItem, Perplexity]
