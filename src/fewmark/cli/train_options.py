"""Options that `train` and `evaluate` share."""

from typing import Annotated

from typer import Option

Pretrained = Annotated[
    bool | None,
    Option(
        "--pretrained/--no-pretrained",
        help="Whether to use the pretrained network. By default it is used where patches are not enough.",
        show_default=False,
    ),
]
Mirror = Annotated[bool, Option(" /--no-mirror", help="Specimens are never mirror images.", show_default=False)]
Tolerance = Annotated[str, Option(metavar="SIZE", help="The mean error that `ok` allows: 5%, 12px or 0.5mm.")]
