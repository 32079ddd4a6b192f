"""The evals graph, for LangGraph Studio. SOVA_DATA_DIR is the directory of the data sets."""

import os
from pathlib import Path

from sova_evals import EvalResources, create_evals

data = os.environ.get("SOVA_DATA_DIR")
graph = create_evals(EvalResources(data_dir=Path(data) if data else None))
