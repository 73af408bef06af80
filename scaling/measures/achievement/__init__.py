"""Intelligence as achievement: task fields and universal intelligence, over one interface for actors."""

from scaling.measures.achievement.actor import Actor
from scaling.measures.achievement.fields import Field

__all__ = ["Actor", "Field"]
