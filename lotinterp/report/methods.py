"""A methods paragraph for a paper, from what a run did."""

from lotinterp import __version__
from lotinterp.analysis.bootstrap import RESAMPLES
from lotinterp.progress import counted
from lotinterp.report.citations import LOT_PAPER, MIXING_PAPER
from lotinterp.report.sections.diversity import scorer_sentence
from lotinterp.report.sources import Sources
from lotinterp.report.subject import Captured, Subject, available
from lotinterp.run.arms import Arm
from lotinterp.run.folder import Run
from lotinterp.run.record import Draw

_SAMPLING = {
    "temperature": "temperature {}",
    "top_p": "top-p {}",
    "top_k": "top-k {}",
    "presence_penalty": "presence penalty {}",
    "seed": "seed {}",
    "max_thinking_tokens": "at most {} thinking tokens",
    "max_answer_tokens": "at most {} answer tokens",
}
_INTERVENTION = ("kind", "from", "toward", "strength", "layers")
_ADDITIONS = {
    "instruct": "a system prompt and an instruction in the thinking language",
    "system_prompts": "a system prompt of our own",
    "instructions": "an instruction of our own",
    "switch_for_answer": "their instructions switched to the answer's language for the answer",
}


def _generation(run: Run, draw: Draw) -> str:
    settings, revision = draw.settings, run.record.revisions.get(draw.model)
    model = draw.model + (f" (revision {revision[:10]})" if revision else "")
    condition = f"Under the condition “{draw.condition}”, we" if draw.condition not in ("", "default") else "We"
    sampling = ", ".join(text.format(settings[key]) for key, text in _SAMPLING.items() if settings.get(key) is not None)
    sentences = [
        f"{condition} asked {model} for {counted(draw.samples, 'sample')} per set on "
        f"{counted(len(draw.questions), 'prompt')} ({sampling})."
    ]
    if draw.most_samples > draw.samples:
        sentences.append(f"Up to {draw.most_samples:,} were drawn to replace unusable ones.")
    if settings.get("translate_prompts"):
        sentences.append("The samples were spread over translations of each prompt, and thinking was free.")
    elif languages := ", ".join(filter(None, draw.recipes)):
        means = f", by a translated prefix as in {LOT_PAPER}" if settings.get("use_prefix") else ""
        sentences.append(f"Thinking was asked for in {languages}{means}.")
    # A draw records its own instructions only within a hash.
    written = run.section("generate") | run.section("conditions").get(draw.condition, {}) | settings
    if added := [text for key, text in _ADDITIONS.items() if written.get(key)]:
        sentences.append(f"The prompts also had {' and '.join(added)}.")
    if edit := settings.get("intervention"):
        details = ", ".join(f"{key} {edit[key]}" for key in _INTERVENTION if key in edit)
        sentences.append(f"The model's activations were edited during generation ({details}).")
    if scripts := settings.get("scripts"):
        sentences.append(f"Decoding was kept to the scripts {', '.join(scripts)}, after {MIXING_PAPER}.")
    return " ".join(sentences)


def _imported(arm: Arm) -> str:
    whose = ", ".join(filter(None, [arm.model, arm.condition]))
    questions = counted(arm.traces["question_id"].nunique(), "question")
    return f"We imported {counted(len(arm.traces), 'trace')} on {questions}{f' ({whose})' if whose else ''}."


def _capture(captured: Captured) -> list[str]:
    manifest, analysis = captured.store.manifest, captured.subject.analysis
    context = "after the prompt" if manifest.settings["context"] == "prompt" else "without the prompt"
    prefix = "with" if manifest.settings["include_prefix"] else "without"
    sentences = [
        f"We averaged the {manifest.settings['site']} output of {len(manifest.layers)} of the {manifest.model_layers} "
        f"layers of {manifest.model} over the {manifest.settings['span']} tokens, read {context} and {prefix} any "
        "inserted prefix."
    ]
    if available([captured.subject], lambda _: captured.geometry):
        sentences.append(
            f"Following {LOT_PAPER}, a language's distance is one minus the cosine of its centroid to that of "
            f"{captured.geometry.anchor}, averaged over layers, with each {analysis.weighting} weighted equally"
            f"{' and first samples only' if analysis.first_sample else ''}."
        )
    if manifest.settings["lens"]:
        share = manifest.settings.get("lens_share", 1)
        sampled = f", at a random {100 * share:g} % of the positions" * (share < 1)
        sentences.append(f"As in {MIXING_PAPER}, a logit lens counted the script of each layer's top token{sampled}.")
    return sentences


def _scoring(subject: Subject) -> list[str]:
    sentences, scorers = [], subject.run.record.scorers
    unfinished = "including" if subject.scoring.include_unfinished else "without"
    for scores in available([subject], lambda own: own.question_scores).values():
        which = "the questions common to all sets" if subject.analysis.questions == "common" else "each set's questions"
        sentences.append(
            f"Following {LOT_PAPER}, we scored sets of {subject.arm.set_size(subject.scoring)} answers, {unfinished} "
            f"unfinished traces, on {which}."
        )
        sentences += [scorer_sentence(subject, metric) for metric in scores]
    if available([subject], lambda own: own.lines):
        stripped = ", without maths and code," if subject.lines_are_stripped else ""
        sentences.append(
            f"Following {MIXING_PAPER}, {scorers['lines'].model} labelled each line{stripped} with a language, or as "
            f"unknown below a confidence of {scorers['lines'].threshold}. Entropy is in nats over the known languages, "
            f"within one model and language, {unfinished} unfinished traces."
        )
    if subject.compliance is not None:
        sentences.append(f"Compliance is the verdict of {scorers['languages'].model} on each whole text.")
    if available([subject], lambda own: own.checked):
        sentences.append("Accuracy counts every generation that has an expected answer, finished or not.")
    return sentences


def methods_paragraph(sources: Sources, run: Run) -> str:
    subjects = sources.subjects_of(run)
    sentences = [_generation(run, draw) for draw in run.record.draws]
    sentences += [_imported(subject.arm) for subject in subjects if not subject.arm.draws]
    # Conditions mostly share these, and each is said once.
    sentences += dict.fromkeys(
        [
            *(text for subject in subjects for captured in sources.captures[subject] for text in _capture(captured)),
            *(text for subject in subjects for text in _scoring(subject)),
        ]
    )
    versions = ", ".join(f"{name} {version}" for name, version in run.record.versions.items())
    sentences.append(
        f"Intervals of means are 95 % expanded percentile intervals from {RESAMPLES:,} resamples of the questions, "
        "paired across conditions. Correlations have Fisher intervals and permutation p-values. "
        f"The analysis used lotinterp {__version__}{f', and the run recorded {versions}' if versions else ''}."
    )
    return " ".join(sentences)
