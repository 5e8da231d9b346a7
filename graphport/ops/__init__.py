"""What each op means, by family.

The names here are the vocabulary in which every other family, and every gradient, is written. These modules
need each other, so they say `ops.Sum`; any other op is imported from its family's module.
"""

from graphport.ops.arithmetic import *
from graphport.ops.control import *
from graphport.ops.families import *
from graphport.ops.indexing import *
from graphport.ops.joining import *
from graphport.ops.logic import *
from graphport.ops.matmul import *
from graphport.ops.reduce import *
from graphport.ops.shape import *
from graphport.ops.slicing import *
from graphport.ops.transcendental import *
