from .compute.progress import Listener as Listener
from .errors import EmbzooError as EmbzooError
from .model.model import Model as Model
from .pipeline.builder import build as build
from .registry.registry import Registry as Registry
from .registry.registry import load as load
from .spec.explain import explain as explain
from .spec.explain import stages as stages
