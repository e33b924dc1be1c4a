"""The flags that make up the question, which `certify` and `compare` share."""

from typing import Annotated, Any

import typer

from noisecert.methods import AUTO, BEST, METHODS
from noisecert.properties import TARGETS
from noisecert.schemas.request import CertifyOptions
from noisecert_cli.commands import flags, noise_flags, property_flags, residual_flags
from noisecert_cli.commands.flag_groups import with_flags

_DEFAULTS = CertifyOptions()


@with_flags(what_must_hold=property_flags.property_of)
def fields_of(
    q: Annotated[
        list[str] | None, typer.Option(metavar="Q,…", help="How often an input may fail. 0.01 by default.")
    ] = None,
    epsilon: Annotated[
        list[str] | None, typer.Option(metavar="ε,…", help="Noise sizes, or factors on --scale, --relative and --shot.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,…",
            help=f"{BEST} for one answer for each input, or any of {flags.choices([AUTO, *METHODS], AUTO)}.",
        ),
    ] = None,
    noise: noise_flags.NameOrObject = None,
    scale: noise_flags.Scale = None,
    relative: noise_flags.Relative = None,
    shot: noise_flags.Shot = None,
    df: noise_flags.Df = None,
    correlation: noise_flags.Correlation = None,
    blur: noise_flags.Blur = None,
    blur_shape: noise_flags.BlurShape = None,
    dropout: noise_flags.Dropout = None,
    dropout_value: noise_flags.DropoutValue = None,
    clip: noise_flags.Clip = None,
    quantize: noise_flags.Quantize = None,
    target: Annotated[
        str | None, typer.Option(help=f"The classes that must not win: {flags.choices(TARGETS, _DEFAULTS.target)}.")
    ] = None,
    scope: Annotated[
        str | None, typer.Option(help="inputs, or dataset for mean rates over all of them, from --samples in all.")
    ] = None,
    breakdown: Annotated[
        str | None, typer.Option(help="features or channels: also ask with each as the only noisy one, and rank them.")
    ] = None,
    channel_axis: Annotated[
        int | None, typer.Option(help="With --breakdown channels, their axis: 0 for the first, -1 for the last.")
    ] = None,
    norm: Annotated[str | None, typer.Option(help="The ball of the worst-case methods: inf or 2.")] = None,
    lower_slope: Annotated[str | None, typer.Option(help="adaptive or zero.")] = None,
    confidence: Annotated[float | None, typer.Option(help="The confidence of sampled results.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the sampled draws.")] = None,
    max_samples: Annotated[int | None, typer.Option(help="The most draws in one sampled test.")] = None,
    max_epsilon: Annotated[float | None, typer.Option(help="The ceiling of the search.")] = None,
    samples: Annotated[
        int | None, typer.Option(help="The draws in each sampled test, in place of the default.")
    ] = None,
    effort: Annotated[str | None, typer.Option(help="normal, or high for slower and tighter proofs.")] = None,
    proofs_only: Annotated[
        bool, typer.Option("--proofs-only", help=f"With {BEST}, take no answer from sampling.")
    ] = False,
    max_seconds: Annotated[
        float | None, typer.Option(help="The computing time for each input. A method that needs more is skipped.")
    ] = None,
    residuals: residual_flags.Residuals = None,
    residual_options: residual_flags.ResidualOptions = "{}",
    what_must_hold: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Gives the request's fields that these flags set."""
    fields = flags.given(
        q=flags.numbers("--q", q),
        epsilon=[flags.number("--epsilon", word) for word in flags.words(epsilon) or []] or None,
        methods=flags.words(method),
        noise=noise_flags.noise_of(
            noise,
            scale=scale,
            relative=relative,
            shot=shot,
            df=df,
            correlation=correlation,
            blur=blur,
            blur_shape=blur_shape,
            dropout=dropout,
            dropout_value=dropout_value,
            clip=clip,
            quantize=quantize,
        ),
        property=what_must_hold,
        target=target,
        norm=norm,
        lower_slope=lower_slope,
        effort=effort,
        confidence=confidence,
        seed=seed,
        scope=scope,
        breakdown=breakdown,
        channel_axis=channel_axis,
        samples=samples,
        max_samples=max_samples,
        max_epsilon=max_epsilon,
        proofs_only=proofs_only or None,
        max_seconds=max_seconds,
    )
    fields["noise"] = residual_flags.added_to(fields["noise"], residuals, residual_options)
    return fields
