"""Intelligence as achievement: task fields and universal intelligence, over one interface for actors."""

from scaling.measures.achievement.actor import Actor, World
from scaling.measures.achievement.fields import Field, omega
from scaling.measures.achievement.tasks import Task

__all__ = ["Actor", "Field", "Task", "World", "omega"]
