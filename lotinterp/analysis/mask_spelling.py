"""What a script mask leaves of the prompts."""

import pandas as pd


def spelling(traces: pd.DataFrame) -> pd.DataFrame:
    """By input language and mask, the percentage of the prompts' letters in its scripts, and of those spellable."""
    prompts = traces.dropna(subset="prompt_letters").drop_duplicates(["prompt", "scripts"])
    names = ["prompt_letters", "prompt_letters_in_scripts", "prompt_letters_spellable"]
    sums = prompts.groupby(["input_language", "scripts"], sort=False)[names].sum().astype("float64")
    letters, own, spellable = (sums[name] for name in names)
    return sums.assign(in_scripts=100 * own / letters, spellable=100 * spellable / own)
