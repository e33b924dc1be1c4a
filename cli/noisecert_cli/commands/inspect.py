"""`noisecert inspect`."""

from noisecert_cli.commands.flags import AsJson, ModelOptionsText, ModelPath, load_model
from noisecert_cli.tables import print_model


def inspect(model: ModelPath, options: ModelOptionsText = "{}", as_json: AsJson = False) -> None:
    """Describe a model, and list the methods that can run on it."""
    description = load_model(model, options).description
    if as_json:
        print(description.model_dump_json(indent=2))
    else:
        print_model(description)
