"""The code from which MLflow loads a distsec model. Each exported model holds a copy of it."""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import distsec


class DistsecModel(PythonModel):
    """Scores a DataFrame of flows, or an array of images, with the model folder beside it."""

    _skip_type_hint_validation = True  # Or MLflow asks for a hint each time it loads the model.

    def load_context(self, context: Any) -> None:
        self._model = distsec.load(context.artifacts["model"])

    # MLflow would check the input against a type hint.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        return self._model.predict(model_input).to_pandas()


set_model(DistsecModel())
