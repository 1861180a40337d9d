"""The labelling loop without a page: propose, pin, accept, learn (Cootes & Taylor 1994)."""

from fewmark.labelling.session import Session
from fewmark.labelling.storage import Conflict

__all__ = ["Conflict", "Session"]
