# Written by `make docs`.
import collections.abc
import pathlib
import typing

import pandas
import xarray.core.dataarray

import lotinterp.analysis.allocation
import lotinterp.interventions.edits
import lotinterp.measures.trace_lens
import lotinterp.probing.result
import lotinterp.run.view
import lotinterp.store.reader
import lotinterp.study.checking
import lotinterp.tasks.protocol
from lotinterp.analysis.accuracy import accuracy as accuracy
from lotinterp.analysis.accuracy import check_answers as check_answers
from lotinterp.analysis.alignment import alignment as alignment
from lotinterp.analysis.distance_outcomes import correlate as correlate
from lotinterp.analysis.distance_outcomes import correlate_layers as correlate_layers
from lotinterp.analysis.geometry import geometry as geometry
from lotinterp.analysis.latent_languages import lens_languages as lens_languages
from lotinterp.analysis.lens import lens_intervals as lens_intervals
from lotinterp.analysis.lens import lens_shares as lens_shares
from lotinterp.analysis.lens import text_shares as text_shares
from lotinterp.analysis.model_comparison import compare_models as compare_models
from lotinterp.analysis.model_differences import model_differences as model_differences
from lotinterp.analysis.outcomes import outcomes as outcomes
from lotinterp.analysis.rival_explanations import check_controls as check_controls
from lotinterp.analysis.settling import settling as settling
from lotinterp.errors import InputError as InputError
from lotinterp.errors import ServerError as ServerError
from lotinterp.generation.token_engine import TokenEngine as TokenEngine
from lotinterp.interventions.context import intervene as intervene
from lotinterp.interventions.directions import erasure as erasure
from lotinterp.interventions.directions import steering as steering
from lotinterp.interventions.edits import Intervention as Intervention
from lotinterp.interventions.neurons import language_neurons as language_neurons
from lotinterp.interventions.neurons import neuron_switch as neuron_switch
from lotinterp.loops import find_loop as find_loop
from lotinterp.measures.mixing import mixing as mixing
from lotinterp.measures.mixing import mixing_tables as mixing_tables
from lotinterp.measures.word_lens import translation_prompts as translation_prompts
from lotinterp.probing.saved import load_probes as load_probes
from lotinterp.probing.tokens import token_batches as token_batches
from lotinterp.report.plotting import plot as plot
from lotinterp.run.reading import open_run as open_run
from lotinterp.run.reading import read_traces as read_traces
from lotinterp.scoring.functions import scorer as scorer
from lotinterp.stages.export import export_run as export_run
from lotinterp.stages.export import joined_table as joined_table
from lotinterp.stages.import_traces import import_traces as import_traces
from lotinterp.stages.merge import merge_runs as merge_runs
from lotinterp.stages.status import status as status
from lotinterp.tasks.catalogue import load_task as load_task
from lotinterp.tasks.extraction import extract_answer as extract_answer
from lotinterp.tasks.protocol import Task as Task

__version__: str

def check_study(
    study: pathlib.Path | str,
    out: lotinterp.run.view.RunView | pathlib.Path | str | None = None,
    *,
    preset: pathlib.Path | str | None = None,
    model: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    prompts: typing.Any = ...,
    traces: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    activations: bool = ...,
    same_text: bool = ...,
    parallel_text: pathlib.Path | str | None = ...,
    source: pathlib.Path | str | None = ...,
    max_questions: int | None = ...,
    input_languages: collections.abc.Sequence[str] | str = ...,
    difficulties: collections.abc.Sequence[int] | int | str = ...,
    subjects: collections.abc.Sequence[str] | str = ...,
    per_group: int | None = ...,
    glossary: pathlib.Path | str | None = ...,
    revision: str | None = ...,
    device: str = ...,
    device_map: str | None = ...,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = ...,
    thinking_format: str | None = ...,
    thinking_markers: tuple[str, str] | None = ...,
    trust_remote_code: bool = ...,
    capture_model: pathlib.Path | str | None = ...,
    think_in: collections.abc.Sequence[str] | str = ...,
    samples: int = ...,
    sampling: collections.abc.Sequence[typing.Literal["single", "mixed"]]
    | str
    | typing.Literal["single", "mixed"] = ...,
    single_in: collections.abc.Sequence[str] | str = ...,
    placebos: collections.abc.Sequence[str] | str = ...,
    control_temperatures: collections.abc.Sequence[float] | float | str = ...,
    seed: int = ...,
    max_thinking_tokens: int = ...,
    max_answer_tokens: int = ...,
    stop_loops: bool = ...,
    temperature: float | None = ...,
    top_p: float | None = ...,
    top_k: int | None = ...,
    presence_penalty: float | None = ...,
    use_prefix: bool = ...,
    prefixes: collections.abc.Mapping[str, str] = ...,
    prefix_column: str | None = ...,
    system_prompts: collections.abc.Mapping[str, str] = ...,
    instructions: collections.abc.Mapping[str, str] = ...,
    instruct: bool = ...,
    switch_for_answer: bool = ...,
    answer_language: str | None = ...,
    answer_prefix: str | None = ...,
    scripts: collections.abc.Sequence[str] | str = ...,
    translate_prompts: bool = ...,
    mask_answer: bool = ...,
    steer: str | None = ...,
    steer_from: str = ...,
    strength: float = ...,
    unit_norm: bool = ...,
    random_direction: bool = ...,
    erase: typing.Literal["leace", "projection"] | None = ...,
    erase_share: float = ...,
    neurons_off: collections.abc.Sequence[str] | str = ...,
    neurons_on: str | None = ...,
    random_neurons: bool = ...,
    edit_layers: collections.abc.Sequence[int] | int | str = ...,
    edit_span: typing.Literal["thinking", "prompt", "both"] = ...,
    directions: pathlib.Path | str | None = ...,
    cut_at: float | None = ...,
    close_at_cut: bool = ...,
    switch_to: str | None = ...,
    insert: str | None = ...,
    continue_from: str | None = ...,
    engine: str = ...,
    batch_size: int | None = ...,
    engine_options: collections.abc.Mapping[str, typing.Any] = ...,
    base_url: str | None = ...,
    server: typing.Literal["auto", "completions", "chat", "deepseek", "gemini"] = ...,
    served_model: str | None = ...,
    requests_per_minute: float | None = ...,
    retries: int = ...,
    retry_failed: bool = ...,
    timeout: float = ...,
    lens: bool = ...,
    lens_share: float = ...,
    lens_positions: int | None = ...,
    lens_readings: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    parts: int | None = ...,
    neurons: bool = ...,
    token_states: bool = ...,
    layers: collections.abc.Sequence[int] | int | str = ...,
    site: str = ...,
    span: typing.Literal["thinking", "answer", "prompt", "last_prompt_token", "last_thinking_token"] = ...,
    context: typing.Literal["prompt", "none"] = ...,
    include_prefix: bool = ...,
    overlong: typing.Literal["refuse", "cut", "skip"] = ...,
    batch_tokens: int | None = ...,
    metrics: collections.abc.Sequence[
        typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"]
    ]
    | str
    | typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"] = ...,
    set_size: int | None = ...,
    subset_size: int | None = ...,
    equivalence: typing.Literal["classifier", "cosine"] = ...,
    classifier: pathlib.Path | str = ...,
    embedder: pathlib.Path | str = ...,
    threshold: float | None = ...,
    include_unfinished: bool = ...,
    judge: pathlib.Path | str = ...,
    judge_engine: str = ...,
    judge_url: str | None = ...,
    judge_prompt: pathlib.Path | str | None = ...,
    judge_tokens: int = ...,
    detector: pathlib.Path | str | None = ...,
    mixing: bool | None = ...,
    strip_maths: bool = ...,
    scorers: typing.Any = ...,
    anchor: str = ...,
    weighting: typing.Literal["trace", "token"] = ...,
    first_sample: bool = ...,
    pca: typing.Literal["mean", "anchor"] = ...,
    questions: typing.Literal["common", "all"] = ...,
    standardise: bool = ...,
    compliant_answers: bool = ...,
    language_texts: collections.abc.Mapping[str, str] = ...,
    outcomes: collections.abc.Sequence[str] | str = ...,
) -> lotinterp.study.checking.Check:
    """Take a few questions through every stage, and measure what the rest needs. The work is kept for the study.

    It raises `InputError` if the study cannot run to its end here.

    Args:
        study: A TOML file, or the name of a bundled study.
        out: The run's folder. By default it is under `runs/`.
        preset: A capture preset, by name or as a TOML file.
        model: Models on the Hugging Face hub, or folders, as in `A,B`.
        prompts: A file of prompts, a named set or task, your own task as `FILE.py:NAME`, or a list of prompts.
        traces: Files of traces, or folders of them, to study instead of generating.
        activations: Capture activations.
        same_text: A control: also measure distances on the same text in every language.
        parallel_text: For `same_text`, a table with a column for each language. By default, built-in sentences.
        source: A local copy of the named set or task, instead of the hub's.
        max_questions: Use only the first so many questions.
        input_languages: The languages of the prompts. By default, all.
        difficulties: A task's levels, as in `2-8`. For Knights and Knaves they are the numbers of characters.
        subjects: A task's subjects. By default all, but for MMMLU the paper's 18, which `all` widens.
        per_group: For a task, questions of each difficulty or subject.
        glossary: For translation, a table of `term`, `language` and `translation`.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        think_in: Thinking languages, as in `en,de`, or `all`. Without any, thinking is free.
        samples: Traces for each prompt and language.
        sampling: `single` draws `samples` in each language, `mixed` spreads `samples` over the languages, and
            `single,mixed` does both from the same traces.
        single_in: The languages that `single` sampling covers. By default, all.
        placebos: A control: also start English thinking in these unusual ways. They are `paraphrase`, `odd-style`,
            `code`, `nonsense`, `all` for these four, or a name that has your own text in `prefixes`.
        control_temperatures: A control: also think in English at these temperatures, so that each language can be
            compared with English at the same entropy per token.
        seed: The seed from which each trace's own seed is hashed.
        max_thinking_tokens: The thinking budget.
        max_answer_tokens: The most tokens in an answer.
        stop_loops: Stop thinking or an answer that only repeats itself. Otherwise it runs to its budget.
        temperature: 0 is greedy. By default, the model family's.
        top_p: By default, the model family's.
        top_k: 0 is off. By default, the model family's.
        presence_penalty: By default, the model family's.
        use_prefix: Start the thinking with the language's prefix.
        prefixes: Your own prefix for a language, as in `--prefixes.de TEXT`.
        prefix_column: A column of the prompts whose text follows the language's prefix, so that it differs by question.
        system_prompts: A system prompt for a thinking language, or for `all`.
        instructions: Text that goes before the prompt, for a thinking language or for `all`.
        instruct: Add a built-in system prompt and instruction in the thinking language (the paper's 15).
        switch_for_answer: Write the answer under the answer language's system prompt and instruction.
        answer_language: A language, `thinking` or `free`. By default `en` after a thinking prefix, else `free`.
        answer_prefix: Your own text to start the answer with.
        scripts: The only scripts allowed in thinking, as in `Latin,Han`. `Native` is the prompt's own.
        translate_prompts: Spread the samples over translations of the prompt into `think_in`, with thinking free.
        mask_answer: Keep the answer to those scripts too.
        steer: Add this language's direction during thinking.
        steer_from: The direction is the centroid of `steer` minus this language's.
        strength: The multiple of the direction that is added at each edited layer.
        unit_norm: Scale the direction to length 1, so that `strength` is the length of what is added.
        random_direction: The control: add a random direction of the same norm instead.
        erase: Remove the language subspace during thinking, in this way.
        erase_share: For `erase`, the share of the language subspace that is removed.
        neurons_off: Switch these languages' neurons off during thinking.
        neurons_on: Hold this language's neurons at their mean activation during thinking.
        random_neurons: The control: edit as many random neurons in each layer instead.
        edit_layers: The layers that are steered or erased, as in `8,10-12`. By default, the middle one.
        edit_span: The tokens that are edited. `prompt` is all that comes before the thinking.
        directions: The run or store whose activations give the directions. In a study, by default those of its first
            condition that has no intervention.
        cut_at: Continue other traces: keep this share of each one's thinking, and draw the rest again.
        close_at_cut: Close the thinking at the cut, so that the model must answer at once.
        switch_to: Insert this language's prefix at the cut.
        insert: Insert this text at the cut.
        continue_from: The condition whose traces are continued. By default the first that neither cuts nor edits.
        engine: `transformers`, `vllm`, `openai`, or your own as `FILE.py:NAME`. `auto` is vLLM where it is installed
            and there is a GPU, and else transformers.
        batch_size: Sequences at once. By default 256 on transformers, and 32 requests to a server.
        engine_options: Arguments of vLLM, as in `--engine-options.tensor_parallel_size 2`, or fields of each request.
        base_url: The server's address. By default `OPENAI_BASE_URL`.
        server: The server's endpoint or provider. `auto` goes by its address and the model's name.
        served_model: The server's name for the model, if that is another.
        requests_per_minute: The most requests a minute, retries included.
        retries: How often a failed request is sent again.
        retry_failed: Try again the samples whose requests failed in an earlier command.
        timeout: Seconds to wait for one reply.
        lens: Also read each layer's top token, for its script and its language.
        lens_share: Read the lens at this share of each span, chosen at random.
        lens_positions: Read the lens at no more than so many random positions of each span. By default, at all.
        lens_readings: Further readings for the language lens: `norm-adjusted`, or a file with a Jacobian or tuned lens.
        parts: Also store the means of so many equal parts of each span.
        neurons: Also store how often each neuron of the MLPs fires, and its mean activation.
        token_states: Also store the state of every token in the span.
        layers: Layers, as in `0,10-12,-1`. By default, all.
        site: What is read in each layer: `block`, `attention`, `mlp`, `input_layernorm`, or the name of any module
            within a block.
        span: The tokens that are read.
        context: `none` shows the model the span's text alone.
        include_prefix: Count the inserted prefix as thinking.
        overlong: What to do with a trace that is longer than the model's context.
        batch_tokens: Tokens in a batch. By default 2,048 on a CPU and 16,384 on a GPU.
        metrics: What is measured on each set of answers.
        set_size: Answers in a set. By default the run's `samples`, or up to 15 for a file.
        subset_size: Answers at which `expected_distinct` is taken. By default half a set.
        equivalence: What decides that two answers are the same, for Distinct.
        classifier: The pair classifier.
        embedder: A sentence-transformers model.
        threshold: A pair is the same above this score. By default 0.102 for a classifier, 0.8 for cosine.
        include_unfinished: Also score `budget`, `length` and `loop` answers.
        judge: The model that grades quality: a service's name, or any model.
        judge_engine: The judge's `engine`. `auto` is `openai` for a service's name or with `judge_url`.
        judge_url: The judge's server. By default `OPENAI_BASE_URL`, or OpenAI's.
        judge_prompt: A file with your own prompt, holding `{prompt}` and `{answer}`.
        judge_tokens: The judge's budget, for thinking and again for its answer.
        detector: `lingua`, `fasttext`, `glotlid`, or a fastText model's file. By default lingua for compliance and
            fastText for mixing.
        mixing: Label each line's language. By default, with a `detector` or with multilingual prompts.
        strip_maths: Take maths and code out of a text before its language is detected, for mixing and compliance. The
            papers do not.
        scorers: Your own scorers, as `FILE.py:NAME`. In Python, also the decorated functions themselves.
        anchor: The language from which distances are measured.
        weighting: What counts equally in a centroid.
        first_sample: Build centroids from each question's first sample alone.
        pca: The origin of the map's principal axes.
        questions: Compare diversity on the questions that all sets share, or on each set's own.
        standardise: A control: check the correlation with distance after standardising each dimension.
        compliant_answers: A control: check the gain in diversity among the answers in the language asked for.
        language_texts: For the language lens, a file of text in a further language, as in `--language-texts.am FILE`.
        outcomes: Numeric columns to report by language and to correlate with distance, as your scorers' are.
    """

def compare_runs(
    runs: collections.abc.Sequence[lotinterp.run.view.RunView | pathlib.Path | str],
    out: pathlib.Path | str | None = None,
    *,
    anchor: str = ...,
    weighting: typing.Literal["trace", "token"] = ...,
    first_sample: bool = ...,
    pca: typing.Literal["mean", "anchor"] = ...,
    questions: typing.Literal["common", "all"] = ...,
    standardise: bool = ...,
    compliant_answers: bool = ...,
    language_texts: collections.abc.Mapping[str, str] = ...,
    outcomes: collections.abc.Sequence[str] | str = ...,
) -> pathlib.Path:
    """Write one report on several runs, and return its path.

    Each run is analysed by its own settings and by those given here, which are not saved in it.

    Args:
        runs: Runs, or views of them.
        out: The report's folder. By default `comparison` within the first run.
        anchor: The language from which distances are measured.
        weighting: What counts equally in a centroid.
        first_sample: Build centroids from each question's first sample alone.
        pca: The origin of the map's principal axes.
        questions: Compare diversity on the questions that all sets share, or on each set's own.
        standardise: A control: check the correlation with distance after standardising each dimension.
        compliant_answers: A control: check the gain in diversity among the answers in the language asked for.
        language_texts: For the language lens, a file of text in a further language, as in `--language-texts.am FILE`.
        outcomes: Numeric columns to report by language and to correlate with distance, as your scorers' are.
    """

def continue_traces(
    model: typing.Any,
    traces: lotinterp.run.view.RunView | pandas.DataFrame | pathlib.Path | str,
    out: lotinterp.run.view.RunView | pathlib.Path | str | None = None,
    *,
    tokenizer: typing.Any = None,
    condition: str | None = None,
    revision: str | None = ...,
    device: str = ...,
    device_map: str | None = ...,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = ...,
    thinking_format: str | None = ...,
    thinking_markers: tuple[str, str] | None = ...,
    trust_remote_code: bool = ...,
    capture_model: pathlib.Path | str | None = ...,
    think_in: collections.abc.Sequence[str] | str = ...,
    samples: int = ...,
    seed: int = ...,
    max_thinking_tokens: int = ...,
    max_answer_tokens: int = ...,
    stop_loops: bool = ...,
    temperature: float | None = ...,
    top_p: float | None = ...,
    top_k: int | None = ...,
    presence_penalty: float | None = ...,
    prefixes: collections.abc.Mapping[str, str] = ...,
    system_prompts: collections.abc.Mapping[str, str] = ...,
    instructions: collections.abc.Mapping[str, str] = ...,
    instruct: bool = ...,
    switch_for_answer: bool = ...,
    answer_prefix: str | None = ...,
    scripts: collections.abc.Sequence[str] | str = ...,
    mask_answer: bool = ...,
    cut_at: float | None = ...,
    close_at_cut: bool = ...,
    switch_to: str | None = ...,
    insert: str | None = ...,
    continue_from: str | None = ...,
    engine: str = ...,
    batch_size: int | None = ...,
    engine_options: collections.abc.Mapping[str, typing.Any] = ...,
    base_url: str | None = ...,
    server: typing.Literal["auto", "completions", "chat", "deepseek", "gemini"] = ...,
    served_model: str | None = ...,
    requests_per_minute: float | None = ...,
    retries: int = ...,
    retry_failed: bool = ...,
    timeout: float = ...,
    shard: str | None = ...,
    ray: bool = ...,
    ray_address: str | None = ...,
    workers: int | None = ...,
    gpus_per_worker: float = ...,
) -> pandas.DataFrame:
    """Cut each trace's thinking at the share `cut_at`, draw `samples` continuations of it, and return those.

    They keep their trace's prompt and prefixes and, from a run, its sampling and budgets. Nothing is drawn twice.

    Args:
        model: A name on the hub, a folder or a loaded model.
        traces: A run, a view of one, a table or a file.
        out: The run that receives the continuations. By default, the traces' own.
        tokenizer: A tokenizer or its name. By default the model's.
        condition: Their name in the run. By default it says what was done, as in `cut at 0.5, closed`.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        think_in: Thinking languages, as in `en,de`, or `all`. Without any, thinking is free.
        samples: Traces for each prompt and language.
        seed: The seed from which each trace's own seed is hashed.
        max_thinking_tokens: The thinking budget.
        max_answer_tokens: The most tokens in an answer.
        stop_loops: Stop thinking or an answer that only repeats itself. Otherwise it runs to its budget.
        temperature: 0 is greedy. By default, the model family's.
        top_p: By default, the model family's.
        top_k: 0 is off. By default, the model family's.
        presence_penalty: By default, the model family's.
        prefixes: Your own prefix for a language, as in `--prefixes.de TEXT`.
        system_prompts: A system prompt for a thinking language, or for `all`.
        instructions: Text that goes before the prompt, for a thinking language or for `all`.
        instruct: Add a built-in system prompt and instruction in the thinking language (the paper's 15).
        switch_for_answer: Write the answer under the answer language's system prompt and instruction.
        answer_prefix: Your own text to start the answer with.
        scripts: The only scripts allowed in thinking, as in `Latin,Han`. `Native` is the prompt's own.
        mask_answer: Keep the answer to those scripts too.
        cut_at: Continue other traces: keep this share of each one's thinking, and draw the rest again.
        close_at_cut: Close the thinking at the cut, so that the model must answer at once.
        switch_to: Insert this language's prefix at the cut.
        insert: Insert this text at the cut.
        continue_from: The condition whose traces are continued. By default the first that neither cuts nor edits.
        engine: `transformers`, `vllm`, `openai`, or your own as `FILE.py:NAME`. `auto` is vLLM where it is installed
            and there is a GPU, and else transformers.
        batch_size: Sequences at once. By default 256 on transformers, and 32 requests to a server.
        engine_options: Arguments of vLLM, as in `--engine-options.tensor_parallel_size 2`, or fields of each request.
        base_url: The server's address. By default `OPENAI_BASE_URL`.
        server: The server's endpoint or provider. `auto` goes by its address and the model's name.
        served_model: The server's name for the model, if that is another.
        requests_per_minute: The most requests a minute, retries included.
        retries: How often a failed request is sent again.
        retry_failed: Try again the samples whose requests failed in an earlier command.
        timeout: Seconds to wait for one reply.
        shard: Do only part I of N, as in `2/8`. The parts count from 0 or from 1, as you like.
        ray: Split the work among the workers of a Ray cluster.
        ray_address: An existing cluster, or `auto` to find it. By default `RAY_ADDRESS`, or else a local one.
        workers: By default, as many as the GPUs allow, or one a node and at least 2.
        gpus_per_worker: GPUs for each Ray worker, where the cluster has any.
    """

def diversity(
    traces: lotinterp.run.view.RunView | pandas.DataFrame | pathlib.Path | str,
    by: str = "thinking_language",
    samples: int | None = None,
    questions: typing.Literal["common", "all"] | None = None,
    metrics: collections.abc.Sequence[str] | None = None,
    *,
    mixed: bool | None = None,
    versus: typing.Any = None,
    seed: int = 0,
    subset_size: int | None = ...,
    equivalence: typing.Literal["classifier", "cosine"] = ...,
    classifier: pathlib.Path | str = ...,
    embedder: pathlib.Path | str = ...,
    threshold: float | None = ...,
    include_unfinished: bool = ...,
    judge: pathlib.Path | str = ...,
    judge_engine: str = ...,
    judge_url: str | None = ...,
    judge_prompt: pathlib.Path | str | None = ...,
    judge_tokens: int = ...,
    revision: str | None = ...,
    device: str = ...,
    device_map: str | None = ...,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = ...,
    thinking_format: str | None = ...,
    thinking_markers: tuple[str, str] | None = ...,
    trust_remote_code: bool = ...,
    capture_model: pathlib.Path | str | None = ...,
) -> pandas.DataFrame:
    """The diversity and quality of the answers for each value of `by`, with 95 % intervals.

    A set is a question's first `samples` usable answers. What is omitted follows the run's settings, so a run alone
    gives its report's table. Scores that the traces have are used, and their scorer does the rest, unless a setting
    names another. Nothing is saved.

    Where a metric uses an embedder, `cut` counts the answers of which it read only the start, and `unreadable` those
    that are over a quarter unknown to it. A set with an unreadable answer gets no score from the embedder.
    `unchecked` counts the answers whose scores came without this check.

    Args:
        traces: A table, a file, a run or a view of one.
        by: The column whose values each get a set.
        samples: Answers in a set. For a table, by default 15.
        questions: Compare on the questions that all sets have, which is the default, or on each set's own.
        metrics: Any of `distinct`, `similarity`, `vendi`, `expected_distinct`, `quality` and `pluralism`. For a table,
            by default the first two. The Vendi score counts answers, and the others run from 0 to 100.
        mixed: Add the mixed-language set.
        versus: Add each row's paired gain over this row. For a run, by default its anchor.
        seed: Fixes the intervals' resampling.
        subset_size: Answers at which `expected_distinct` is taken. By default half a set.
        equivalence: What decides that two answers are the same, for Distinct.
        classifier: The pair classifier.
        embedder: A sentence-transformers model.
        threshold: A pair is the same above this score. By default 0.102 for a classifier, 0.8 for cosine.
        include_unfinished: Also score `budget`, `length` and `loop` answers.
        judge: The model that grades quality: a service's name, or any model.
        judge_engine: The judge's `engine`. `auto` is `openai` for a service's name or with `judge_url`.
        judge_url: The judge's server. By default `OPENAI_BASE_URL`, or OpenAI's.
        judge_prompt: A file with your own prompt, holding `{prompt}` and `{answer}`.
        judge_tokens: The judge's budget, for thinking and again for its answer.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
    """

def dry_run(
    study: pathlib.Path | str,
    out: lotinterp.run.view.RunView | pathlib.Path | str | None = None,
    *,
    preset: pathlib.Path | str | None = None,
    model: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    prompts: typing.Any = ...,
    traces: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    activations: bool = ...,
    same_text: bool = ...,
    parallel_text: pathlib.Path | str | None = ...,
    source: pathlib.Path | str | None = ...,
    max_questions: int | None = ...,
    input_languages: collections.abc.Sequence[str] | str = ...,
    difficulties: collections.abc.Sequence[int] | int | str = ...,
    subjects: collections.abc.Sequence[str] | str = ...,
    per_group: int | None = ...,
    glossary: pathlib.Path | str | None = ...,
    revision: str | None = ...,
    device: str = ...,
    device_map: str | None = ...,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = ...,
    thinking_format: str | None = ...,
    thinking_markers: tuple[str, str] | None = ...,
    trust_remote_code: bool = ...,
    capture_model: pathlib.Path | str | None = ...,
    think_in: collections.abc.Sequence[str] | str = ...,
    samples: int = ...,
    sampling: collections.abc.Sequence[typing.Literal["single", "mixed"]]
    | str
    | typing.Literal["single", "mixed"] = ...,
    single_in: collections.abc.Sequence[str] | str = ...,
    placebos: collections.abc.Sequence[str] | str = ...,
    control_temperatures: collections.abc.Sequence[float] | float | str = ...,
    seed: int = ...,
    max_thinking_tokens: int = ...,
    max_answer_tokens: int = ...,
    stop_loops: bool = ...,
    temperature: float | None = ...,
    top_p: float | None = ...,
    top_k: int | None = ...,
    presence_penalty: float | None = ...,
    use_prefix: bool = ...,
    prefixes: collections.abc.Mapping[str, str] = ...,
    prefix_column: str | None = ...,
    system_prompts: collections.abc.Mapping[str, str] = ...,
    instructions: collections.abc.Mapping[str, str] = ...,
    instruct: bool = ...,
    switch_for_answer: bool = ...,
    answer_language: str | None = ...,
    answer_prefix: str | None = ...,
    scripts: collections.abc.Sequence[str] | str = ...,
    translate_prompts: bool = ...,
    mask_answer: bool = ...,
    steer: str | None = ...,
    steer_from: str = ...,
    strength: float = ...,
    unit_norm: bool = ...,
    random_direction: bool = ...,
    erase: typing.Literal["leace", "projection"] | None = ...,
    erase_share: float = ...,
    neurons_off: collections.abc.Sequence[str] | str = ...,
    neurons_on: str | None = ...,
    random_neurons: bool = ...,
    edit_layers: collections.abc.Sequence[int] | int | str = ...,
    edit_span: typing.Literal["thinking", "prompt", "both"] = ...,
    directions: pathlib.Path | str | None = ...,
    cut_at: float | None = ...,
    close_at_cut: bool = ...,
    switch_to: str | None = ...,
    insert: str | None = ...,
    continue_from: str | None = ...,
    engine: str = ...,
    batch_size: int | None = ...,
    engine_options: collections.abc.Mapping[str, typing.Any] = ...,
    base_url: str | None = ...,
    server: typing.Literal["auto", "completions", "chat", "deepseek", "gemini"] = ...,
    served_model: str | None = ...,
    requests_per_minute: float | None = ...,
    retries: int = ...,
    retry_failed: bool = ...,
    timeout: float = ...,
    lens: bool = ...,
    lens_share: float = ...,
    lens_positions: int | None = ...,
    lens_readings: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    parts: int | None = ...,
    neurons: bool = ...,
    token_states: bool = ...,
    layers: collections.abc.Sequence[int] | int | str = ...,
    site: str = ...,
    span: typing.Literal["thinking", "answer", "prompt", "last_prompt_token", "last_thinking_token"] = ...,
    context: typing.Literal["prompt", "none"] = ...,
    include_prefix: bool = ...,
    overlong: typing.Literal["refuse", "cut", "skip"] = ...,
    batch_tokens: int | None = ...,
    metrics: collections.abc.Sequence[
        typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"]
    ]
    | str
    | typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"] = ...,
    set_size: int | None = ...,
    subset_size: int | None = ...,
    equivalence: typing.Literal["classifier", "cosine"] = ...,
    classifier: pathlib.Path | str = ...,
    embedder: pathlib.Path | str = ...,
    threshold: float | None = ...,
    include_unfinished: bool = ...,
    judge: pathlib.Path | str = ...,
    judge_engine: str = ...,
    judge_url: str | None = ...,
    judge_prompt: pathlib.Path | str | None = ...,
    judge_tokens: int = ...,
    detector: pathlib.Path | str | None = ...,
    mixing: bool | None = ...,
    strip_maths: bool = ...,
    scorers: typing.Any = ...,
    anchor: str = ...,
    weighting: typing.Literal["trace", "token"] = ...,
    first_sample: bool = ...,
    pca: typing.Literal["mean", "anchor"] = ...,
    questions: typing.Literal["common", "all"] = ...,
    standardise: bool = ...,
    compliant_answers: bool = ...,
    language_texts: collections.abc.Mapping[str, str] = ...,
    outcomes: collections.abc.Sequence[str] | str = ...,
) -> pandas.DataFrame:
    """For each stage, how many traces `run_study` would find `new`, have `reused` and `set_aside`. It writes nothing.

    Spare draws are not foreseen. Each trace that is still to be drawn counts as new in the later stages too.

    Args:
        study: A TOML file, or the name of a bundled study.
        out: The run's folder. By default it is under `runs/`.
        preset: A capture preset, by name or as a TOML file.
        model: Models on the Hugging Face hub, or folders, as in `A,B`.
        prompts: A file of prompts, a named set or task, your own task as `FILE.py:NAME`, or a list of prompts.
        traces: Files of traces, or folders of them, to study instead of generating.
        activations: Capture activations.
        same_text: A control: also measure distances on the same text in every language.
        parallel_text: For `same_text`, a table with a column for each language. By default, built-in sentences.
        source: A local copy of the named set or task, instead of the hub's.
        max_questions: Use only the first so many questions.
        input_languages: The languages of the prompts. By default, all.
        difficulties: A task's levels, as in `2-8`. For Knights and Knaves they are the numbers of characters.
        subjects: A task's subjects. By default all, but for MMMLU the paper's 18, which `all` widens.
        per_group: For a task, questions of each difficulty or subject.
        glossary: For translation, a table of `term`, `language` and `translation`.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        think_in: Thinking languages, as in `en,de`, or `all`. Without any, thinking is free.
        samples: Traces for each prompt and language.
        sampling: `single` draws `samples` in each language, `mixed` spreads `samples` over the languages, and
            `single,mixed` does both from the same traces.
        single_in: The languages that `single` sampling covers. By default, all.
        placebos: A control: also start English thinking in these unusual ways. They are `paraphrase`, `odd-style`,
            `code`, `nonsense`, `all` for these four, or a name that has your own text in `prefixes`.
        control_temperatures: A control: also think in English at these temperatures, so that each language can be
            compared with English at the same entropy per token.
        seed: The seed from which each trace's own seed is hashed.
        max_thinking_tokens: The thinking budget.
        max_answer_tokens: The most tokens in an answer.
        stop_loops: Stop thinking or an answer that only repeats itself. Otherwise it runs to its budget.
        temperature: 0 is greedy. By default, the model family's.
        top_p: By default, the model family's.
        top_k: 0 is off. By default, the model family's.
        presence_penalty: By default, the model family's.
        use_prefix: Start the thinking with the language's prefix.
        prefixes: Your own prefix for a language, as in `--prefixes.de TEXT`.
        prefix_column: A column of the prompts whose text follows the language's prefix, so that it differs by question.
        system_prompts: A system prompt for a thinking language, or for `all`.
        instructions: Text that goes before the prompt, for a thinking language or for `all`.
        instruct: Add a built-in system prompt and instruction in the thinking language (the paper's 15).
        switch_for_answer: Write the answer under the answer language's system prompt and instruction.
        answer_language: A language, `thinking` or `free`. By default `en` after a thinking prefix, else `free`.
        answer_prefix: Your own text to start the answer with.
        scripts: The only scripts allowed in thinking, as in `Latin,Han`. `Native` is the prompt's own.
        translate_prompts: Spread the samples over translations of the prompt into `think_in`, with thinking free.
        mask_answer: Keep the answer to those scripts too.
        steer: Add this language's direction during thinking.
        steer_from: The direction is the centroid of `steer` minus this language's.
        strength: The multiple of the direction that is added at each edited layer.
        unit_norm: Scale the direction to length 1, so that `strength` is the length of what is added.
        random_direction: The control: add a random direction of the same norm instead.
        erase: Remove the language subspace during thinking, in this way.
        erase_share: For `erase`, the share of the language subspace that is removed.
        neurons_off: Switch these languages' neurons off during thinking.
        neurons_on: Hold this language's neurons at their mean activation during thinking.
        random_neurons: The control: edit as many random neurons in each layer instead.
        edit_layers: The layers that are steered or erased, as in `8,10-12`. By default, the middle one.
        edit_span: The tokens that are edited. `prompt` is all that comes before the thinking.
        directions: The run or store whose activations give the directions. In a study, by default those of its first
            condition that has no intervention.
        cut_at: Continue other traces: keep this share of each one's thinking, and draw the rest again.
        close_at_cut: Close the thinking at the cut, so that the model must answer at once.
        switch_to: Insert this language's prefix at the cut.
        insert: Insert this text at the cut.
        continue_from: The condition whose traces are continued. By default the first that neither cuts nor edits.
        engine: `transformers`, `vllm`, `openai`, or your own as `FILE.py:NAME`. `auto` is vLLM where it is installed
            and there is a GPU, and else transformers.
        batch_size: Sequences at once. By default 256 on transformers, and 32 requests to a server.
        engine_options: Arguments of vLLM, as in `--engine-options.tensor_parallel_size 2`, or fields of each request.
        base_url: The server's address. By default `OPENAI_BASE_URL`.
        server: The server's endpoint or provider. `auto` goes by its address and the model's name.
        served_model: The server's name for the model, if that is another.
        requests_per_minute: The most requests a minute, retries included.
        retries: How often a failed request is sent again.
        retry_failed: Try again the samples whose requests failed in an earlier command.
        timeout: Seconds to wait for one reply.
        lens: Also read each layer's top token, for its script and its language.
        lens_share: Read the lens at this share of each span, chosen at random.
        lens_positions: Read the lens at no more than so many random positions of each span. By default, at all.
        lens_readings: Further readings for the language lens: `norm-adjusted`, or a file with a Jacobian or tuned lens.
        parts: Also store the means of so many equal parts of each span.
        neurons: Also store how often each neuron of the MLPs fires, and its mean activation.
        token_states: Also store the state of every token in the span.
        layers: Layers, as in `0,10-12,-1`. By default, all.
        site: What is read in each layer: `block`, `attention`, `mlp`, `input_layernorm`, or the name of any module
            within a block.
        span: The tokens that are read.
        context: `none` shows the model the span's text alone.
        include_prefix: Count the inserted prefix as thinking.
        overlong: What to do with a trace that is longer than the model's context.
        batch_tokens: Tokens in a batch. By default 2,048 on a CPU and 16,384 on a GPU.
        metrics: What is measured on each set of answers.
        set_size: Answers in a set. By default the run's `samples`, or up to 15 for a file.
        subset_size: Answers at which `expected_distinct` is taken. By default half a set.
        equivalence: What decides that two answers are the same, for Distinct.
        classifier: The pair classifier.
        embedder: A sentence-transformers model.
        threshold: A pair is the same above this score. By default 0.102 for a classifier, 0.8 for cosine.
        include_unfinished: Also score `budget`, `length` and `loop` answers.
        judge: The model that grades quality: a service's name, or any model.
        judge_engine: The judge's `engine`. `auto` is `openai` for a service's name or with `judge_url`.
        judge_url: The judge's server. By default `OPENAI_BASE_URL`, or OpenAI's.
        judge_prompt: A file with your own prompt, holding `{prompt}` and `{answer}`.
        judge_tokens: The judge's budget, for thinking and again for its answer.
        detector: `lingua`, `fasttext`, `glotlid`, or a fastText model's file. By default lingua for compliance and
            fastText for mixing.
        mixing: Label each line's language. By default, with a `detector` or with multilingual prompts.
        strip_maths: Take maths and code out of a text before its language is detected, for mixing and compliance. The
            papers do not.
        scorers: Your own scorers, as `FILE.py:NAME`. In Python, also the decorated functions themselves.
        anchor: The language from which distances are measured.
        weighting: What counts equally in a centroid.
        first_sample: Build centroids from each question's first sample alone.
        pca: The origin of the map's principal axes.
        questions: Compare diversity on the questions that all sets share, or on each set's own.
        standardise: A control: check the correlation with distance after standardising each dimension.
        compliant_answers: A control: check the gain in diversity among the answers in the language asked for.
        language_texts: For the language lens, a file of text in a further language, as in `--language-texts.am FILE`.
        outcomes: Numeric columns to report by language and to correlate with distance, as your scorers' are.
    """

def dump(
    model: typing.Any,
    traces: lotinterp.run.view.RunView | pandas.DataFrame | pathlib.Path | str,
    out: lotinterp.run.view.RunView | pathlib.Path | str | None = None,
    *,
    tokenizer: typing.Any = None,
    preset: pathlib.Path | str | None = None,
    revision: str | None = None,
    device: str = "auto",
    device_map: str | None = None,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    thinking_format: str | None = None,
    thinking_markers: tuple[str, str] | None = None,
    trust_remote_code: bool = False,
    capture_model: pathlib.Path | str | None = None,
    lens: bool = False,
    lens_share: float = 1.0,
    lens_positions: int | None = None,
    lens_readings: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = [],
    parts: int | None = None,
    neurons: bool = False,
    token_states: bool = False,
    layers: collections.abc.Sequence[int] | int | str = [],
    site: str = "block",
    span: typing.Literal["thinking", "answer", "prompt", "last_prompt_token", "last_thinking_token"] = "thinking",
    context: typing.Literal["prompt", "none"] = "prompt",
    include_prefix: bool = False,
    overlong: typing.Literal["refuse", "cut", "skip"] = "refuse",
    batch_tokens: int | None = None,
    shard: str | None = None,
    ray: bool = False,
    ray_address: str | None = None,
    workers: int | None = None,
    gpus_per_worker: float = 1,
) -> lotinterp.store.reader.Store:
    """Capture activations, and return the store's view of these traces. Nothing is computed twice.

    Args:
        model: A name on the hub, a folder or a loaded model.
        traces: A table, a file, a run or a view of one.
        out: The run that receives them. By default a run takes its own, and a file's go to `activations/NAME`.
        tokenizer: A tokenizer or its name. By default the model's.
        preset: A capture preset, by name or as a TOML file.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        lens: Also read each layer's top token, for its script and its language.
        lens_share: Read the lens at this share of each span, chosen at random.
        lens_positions: Read the lens at no more than so many random positions of each span. By default, at all.
        lens_readings: Further readings for the language lens: `norm-adjusted`, or a file with a Jacobian or tuned lens.
        parts: Also store the means of so many equal parts of each span.
        neurons: Also store how often each neuron of the MLPs fires, and its mean activation.
        token_states: Also store the state of every token in the span.
        layers: Layers, as in `0,10-12,-1`. By default, all.
        site: What is read in each layer: `block`, `attention`, `mlp`, `input_layernorm`, or the name of any module
            within a block.
        span: The tokens that are read.
        context: `none` shows the model the span's text alone.
        include_prefix: Count the inserted prefix as thinking.
        overlong: What to do with a trace that is longer than the model's context.
        batch_tokens: Tokens in a batch. By default 2,048 on a CPU and 16,384 on a GPU.
        shard: Do only part I of N, as in `2/8`. The parts count from 0 or from 1, as you like.
        ray: Split the work among the workers of a Ray cluster.
        ray_address: An existing cluster, or `auto` to find it. By default `RAY_ADDRESS`, or else a local one.
        workers: By default, as many as the GPUs allow, or one a node and at least 2.
        gpus_per_worker: GPUs for each Ray worker, where the cluster has any.
    """

def dump_texts(
    model: typing.Any,
    texts: pandas.DataFrame | pathlib.Path | str,
    out: lotinterp.run.view.RunView | pathlib.Path | str,
    *,
    tokenizer: typing.Any = None,
    revision: str | None = None,
    device: str = "auto",
    device_map: str | None = None,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    thinking_format: str | None = None,
    thinking_markers: tuple[str, str] | None = None,
    trust_remote_code: bool = False,
    capture_model: pathlib.Path | str | None = None,
    lens: bool = False,
    lens_share: float = 1.0,
    lens_positions: int | None = None,
    lens_readings: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = [],
    parts: int | None = None,
    neurons: bool = False,
    token_states: bool = False,
    layers: collections.abc.Sequence[int] | int | str = [],
    site: str = "block",
    span: typing.Literal["thinking", "answer", "prompt", "last_prompt_token", "last_thinking_token"] = "thinking",
    context: typing.Literal["prompt", "none"] = "prompt",
    include_prefix: bool = False,
    overlong: typing.Literal["refuse", "cut", "skip"] = "refuse",
    batch_tokens: int | None = None,
    shard: str | None = None,
    ray: bool = False,
    ray_address: str | None = None,
    workers: int | None = None,
    gpus_per_worker: float = 1,
) -> lotinterp.store.reader.Store:
    """Capture plain texts, such as parallel sentences, without a chat template. `span` is `prompt` by default.

    Args:
        model: A name on the hub, a folder or a loaded model.
        texts: A table or a file with a column for each language. Or one with `prompt` and `input_language`, in which
            translations share a `question_id`.
        out: The run that receives them.
        tokenizer: A tokenizer or its name. By default the model's.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        lens: Also read each layer's top token, for its script and its language.
        lens_share: Read the lens at this share of each span, chosen at random.
        lens_positions: Read the lens at no more than so many random positions of each span. By default, at all.
        lens_readings: Further readings for the language lens: `norm-adjusted`, or a file with a Jacobian or tuned lens.
        parts: Also store the means of so many equal parts of each span.
        neurons: Also store how often each neuron of the MLPs fires, and its mean activation.
        token_states: Also store the state of every token in the span.
        layers: Layers, as in `0,10-12,-1`. By default, all.
        site: What is read in each layer: `block`, `attention`, `mlp`, `input_layernorm`, or the name of any module
            within a block.
        span: The tokens that are read.
        context: `none` shows the model the span's text alone.
        include_prefix: Count the inserted prefix as thinking.
        overlong: What to do with a trace that is longer than the model's context.
        batch_tokens: Tokens in a batch. By default 2,048 on a CPU and 16,384 on a GPU.
        shard: Do only part I of N, as in `2/8`. The parts count from 0 or from 1, as you like.
        ray: Split the work among the workers of a Ray cluster.
        ray_address: An existing cluster, or `auto` to find it. By default `RAY_ADDRESS`, or else a local one.
        workers: By default, as many as the GPUs allow, or one a node and at least 2.
        gpus_per_worker: GPUs for each Ray worker, where the cluster has any.
    """

def estimate_study(
    study: pathlib.Path | str,
    *,
    preset: pathlib.Path | str | None = None,
    model: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    prompts: typing.Any = ...,
    traces: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    activations: bool = ...,
    same_text: bool = ...,
    parallel_text: pathlib.Path | str | None = ...,
    source: pathlib.Path | str | None = ...,
    max_questions: int | None = ...,
    input_languages: collections.abc.Sequence[str] | str = ...,
    difficulties: collections.abc.Sequence[int] | int | str = ...,
    subjects: collections.abc.Sequence[str] | str = ...,
    per_group: int | None = ...,
    glossary: pathlib.Path | str | None = ...,
    revision: str | None = ...,
    device: str = ...,
    device_map: str | None = ...,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = ...,
    thinking_format: str | None = ...,
    thinking_markers: tuple[str, str] | None = ...,
    trust_remote_code: bool = ...,
    capture_model: pathlib.Path | str | None = ...,
    think_in: collections.abc.Sequence[str] | str = ...,
    samples: int = ...,
    sampling: collections.abc.Sequence[typing.Literal["single", "mixed"]]
    | str
    | typing.Literal["single", "mixed"] = ...,
    single_in: collections.abc.Sequence[str] | str = ...,
    placebos: collections.abc.Sequence[str] | str = ...,
    control_temperatures: collections.abc.Sequence[float] | float | str = ...,
    seed: int = ...,
    max_thinking_tokens: int = ...,
    max_answer_tokens: int = ...,
    stop_loops: bool = ...,
    temperature: float | None = ...,
    top_p: float | None = ...,
    top_k: int | None = ...,
    presence_penalty: float | None = ...,
    use_prefix: bool = ...,
    prefixes: collections.abc.Mapping[str, str] = ...,
    prefix_column: str | None = ...,
    system_prompts: collections.abc.Mapping[str, str] = ...,
    instructions: collections.abc.Mapping[str, str] = ...,
    instruct: bool = ...,
    switch_for_answer: bool = ...,
    answer_language: str | None = ...,
    answer_prefix: str | None = ...,
    scripts: collections.abc.Sequence[str] | str = ...,
    translate_prompts: bool = ...,
    mask_answer: bool = ...,
    steer: str | None = ...,
    steer_from: str = ...,
    strength: float = ...,
    unit_norm: bool = ...,
    random_direction: bool = ...,
    erase: typing.Literal["leace", "projection"] | None = ...,
    erase_share: float = ...,
    neurons_off: collections.abc.Sequence[str] | str = ...,
    neurons_on: str | None = ...,
    random_neurons: bool = ...,
    edit_layers: collections.abc.Sequence[int] | int | str = ...,
    edit_span: typing.Literal["thinking", "prompt", "both"] = ...,
    directions: pathlib.Path | str | None = ...,
    cut_at: float | None = ...,
    close_at_cut: bool = ...,
    switch_to: str | None = ...,
    insert: str | None = ...,
    continue_from: str | None = ...,
    engine: str = ...,
    batch_size: int | None = ...,
    engine_options: collections.abc.Mapping[str, typing.Any] = ...,
    base_url: str | None = ...,
    server: typing.Literal["auto", "completions", "chat", "deepseek", "gemini"] = ...,
    served_model: str | None = ...,
    requests_per_minute: float | None = ...,
    retries: int = ...,
    retry_failed: bool = ...,
    timeout: float = ...,
    lens: bool = ...,
    lens_share: float = ...,
    lens_positions: int | None = ...,
    lens_readings: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    parts: int | None = ...,
    neurons: bool = ...,
    token_states: bool = ...,
    layers: collections.abc.Sequence[int] | int | str = ...,
    site: str = ...,
    span: typing.Literal["thinking", "answer", "prompt", "last_prompt_token", "last_thinking_token"] = ...,
    context: typing.Literal["prompt", "none"] = ...,
    include_prefix: bool = ...,
    overlong: typing.Literal["refuse", "cut", "skip"] = ...,
    batch_tokens: int | None = ...,
    metrics: collections.abc.Sequence[
        typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"]
    ]
    | str
    | typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"] = ...,
    set_size: int | None = ...,
    subset_size: int | None = ...,
    equivalence: typing.Literal["classifier", "cosine"] = ...,
    classifier: pathlib.Path | str = ...,
    embedder: pathlib.Path | str = ...,
    threshold: float | None = ...,
    include_unfinished: bool = ...,
    judge: pathlib.Path | str = ...,
    judge_engine: str = ...,
    judge_url: str | None = ...,
    judge_prompt: pathlib.Path | str | None = ...,
    judge_tokens: int = ...,
    detector: pathlib.Path | str | None = ...,
    mixing: bool | None = ...,
    strip_maths: bool = ...,
    scorers: typing.Any = ...,
    anchor: str = ...,
    weighting: typing.Literal["trace", "token"] = ...,
    first_sample: bool = ...,
    pca: typing.Literal["mean", "anchor"] = ...,
    questions: typing.Literal["common", "all"] = ...,
    standardise: bool = ...,
    compliant_answers: bool = ...,
    language_texts: collections.abc.Mapping[str, str] = ...,
    outcomes: collections.abc.Sequence[str] | str = ...,
) -> pandas.DataFrame:
    """For each model and condition, upper bounds on traces, generated tokens and gigabytes of disk.

    `activations_gb` is missing where the model's shape cannot be looked up.

    Args:
        study: A TOML file, or the name of a bundled study.
        preset: A capture preset, by name or as a TOML file.
        model: Models on the Hugging Face hub, or folders, as in `A,B`.
        prompts: A file of prompts, a named set or task, your own task as `FILE.py:NAME`, or a list of prompts.
        traces: Files of traces, or folders of them, to study instead of generating.
        activations: Capture activations.
        same_text: A control: also measure distances on the same text in every language.
        parallel_text: For `same_text`, a table with a column for each language. By default, built-in sentences.
        source: A local copy of the named set or task, instead of the hub's.
        max_questions: Use only the first so many questions.
        input_languages: The languages of the prompts. By default, all.
        difficulties: A task's levels, as in `2-8`. For Knights and Knaves they are the numbers of characters.
        subjects: A task's subjects. By default all, but for MMMLU the paper's 18, which `all` widens.
        per_group: For a task, questions of each difficulty or subject.
        glossary: For translation, a table of `term`, `language` and `translation`.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        think_in: Thinking languages, as in `en,de`, or `all`. Without any, thinking is free.
        samples: Traces for each prompt and language.
        sampling: `single` draws `samples` in each language, `mixed` spreads `samples` over the languages, and
            `single,mixed` does both from the same traces.
        single_in: The languages that `single` sampling covers. By default, all.
        placebos: A control: also start English thinking in these unusual ways. They are `paraphrase`, `odd-style`,
            `code`, `nonsense`, `all` for these four, or a name that has your own text in `prefixes`.
        control_temperatures: A control: also think in English at these temperatures, so that each language can be
            compared with English at the same entropy per token.
        seed: The seed from which each trace's own seed is hashed.
        max_thinking_tokens: The thinking budget.
        max_answer_tokens: The most tokens in an answer.
        stop_loops: Stop thinking or an answer that only repeats itself. Otherwise it runs to its budget.
        temperature: 0 is greedy. By default, the model family's.
        top_p: By default, the model family's.
        top_k: 0 is off. By default, the model family's.
        presence_penalty: By default, the model family's.
        use_prefix: Start the thinking with the language's prefix.
        prefixes: Your own prefix for a language, as in `--prefixes.de TEXT`.
        prefix_column: A column of the prompts whose text follows the language's prefix, so that it differs by question.
        system_prompts: A system prompt for a thinking language, or for `all`.
        instructions: Text that goes before the prompt, for a thinking language or for `all`.
        instruct: Add a built-in system prompt and instruction in the thinking language (the paper's 15).
        switch_for_answer: Write the answer under the answer language's system prompt and instruction.
        answer_language: A language, `thinking` or `free`. By default `en` after a thinking prefix, else `free`.
        answer_prefix: Your own text to start the answer with.
        scripts: The only scripts allowed in thinking, as in `Latin,Han`. `Native` is the prompt's own.
        translate_prompts: Spread the samples over translations of the prompt into `think_in`, with thinking free.
        mask_answer: Keep the answer to those scripts too.
        steer: Add this language's direction during thinking.
        steer_from: The direction is the centroid of `steer` minus this language's.
        strength: The multiple of the direction that is added at each edited layer.
        unit_norm: Scale the direction to length 1, so that `strength` is the length of what is added.
        random_direction: The control: add a random direction of the same norm instead.
        erase: Remove the language subspace during thinking, in this way.
        erase_share: For `erase`, the share of the language subspace that is removed.
        neurons_off: Switch these languages' neurons off during thinking.
        neurons_on: Hold this language's neurons at their mean activation during thinking.
        random_neurons: The control: edit as many random neurons in each layer instead.
        edit_layers: The layers that are steered or erased, as in `8,10-12`. By default, the middle one.
        edit_span: The tokens that are edited. `prompt` is all that comes before the thinking.
        directions: The run or store whose activations give the directions. In a study, by default those of its first
            condition that has no intervention.
        cut_at: Continue other traces: keep this share of each one's thinking, and draw the rest again.
        close_at_cut: Close the thinking at the cut, so that the model must answer at once.
        switch_to: Insert this language's prefix at the cut.
        insert: Insert this text at the cut.
        continue_from: The condition whose traces are continued. By default the first that neither cuts nor edits.
        engine: `transformers`, `vllm`, `openai`, or your own as `FILE.py:NAME`. `auto` is vLLM where it is installed
            and there is a GPU, and else transformers.
        batch_size: Sequences at once. By default 256 on transformers, and 32 requests to a server.
        engine_options: Arguments of vLLM, as in `--engine-options.tensor_parallel_size 2`, or fields of each request.
        base_url: The server's address. By default `OPENAI_BASE_URL`.
        server: The server's endpoint or provider. `auto` goes by its address and the model's name.
        served_model: The server's name for the model, if that is another.
        requests_per_minute: The most requests a minute, retries included.
        retries: How often a failed request is sent again.
        retry_failed: Try again the samples whose requests failed in an earlier command.
        timeout: Seconds to wait for one reply.
        lens: Also read each layer's top token, for its script and its language.
        lens_share: Read the lens at this share of each span, chosen at random.
        lens_positions: Read the lens at no more than so many random positions of each span. By default, at all.
        lens_readings: Further readings for the language lens: `norm-adjusted`, or a file with a Jacobian or tuned lens.
        parts: Also store the means of so many equal parts of each span.
        neurons: Also store how often each neuron of the MLPs fires, and its mean activation.
        token_states: Also store the state of every token in the span.
        layers: Layers, as in `0,10-12,-1`. By default, all.
        site: What is read in each layer: `block`, `attention`, `mlp`, `input_layernorm`, or the name of any module
            within a block.
        span: The tokens that are read.
        context: `none` shows the model the span's text alone.
        include_prefix: Count the inserted prefix as thinking.
        overlong: What to do with a trace that is longer than the model's context.
        batch_tokens: Tokens in a batch. By default 2,048 on a CPU and 16,384 on a GPU.
        metrics: What is measured on each set of answers.
        set_size: Answers in a set. By default the run's `samples`, or up to 15 for a file.
        subset_size: Answers at which `expected_distinct` is taken. By default half a set.
        equivalence: What decides that two answers are the same, for Distinct.
        classifier: The pair classifier.
        embedder: A sentence-transformers model.
        threshold: A pair is the same above this score. By default 0.102 for a classifier, 0.8 for cosine.
        include_unfinished: Also score `budget`, `length` and `loop` answers.
        judge: The model that grades quality: a service's name, or any model.
        judge_engine: The judge's `engine`. `auto` is `openai` for a service's name or with `judge_url`.
        judge_url: The judge's server. By default `OPENAI_BASE_URL`, or OpenAI's.
        judge_prompt: A file with your own prompt, holding `{prompt}` and `{answer}`.
        judge_tokens: The judge's budget, for thinking and again for its answer.
        detector: `lingua`, `fasttext`, `glotlid`, or a fastText model's file. By default lingua for compliance and
            fastText for mixing.
        mixing: Label each line's language. By default, with a `detector` or with multilingual prompts.
        strip_maths: Take maths and code out of a text before its language is detected, for mixing and compliance. The
            papers do not.
        scorers: Your own scorers, as `FILE.py:NAME`. In Python, also the decorated functions themselves.
        anchor: The language from which distances are measured.
        weighting: What counts equally in a centroid.
        first_sample: Build centroids from each question's first sample alone.
        pca: The origin of the map's principal axes.
        questions: Compare diversity on the questions that all sets share, or on each set's own.
        standardise: A control: check the correlation with distance after standardising each dimension.
        compliant_answers: A control: check the gain in diversity among the answers in the language asked for.
        language_texts: For the language lens, a file of text in a further language, as in `--language-texts.am FILE`.
        outcomes: Numeric columns to report by language and to correlate with distance, as your scorers' are.
    """

def fit_lens(
    model: typing.Any,
    traces: lotinterp.run.view.RunView | pandas.DataFrame | pathlib.Path | str,
    out: pathlib.Path | str,
    *,
    texts: int = 64,
    tokens: int = 128,
    layers: collections.abc.Sequence[int] = (),
    tokenizer: typing.Any = None,
    revision: str | None = None,
    device: str = "auto",
    device_map: str | None = None,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    thinking_format: str | None = None,
    thinking_markers: tuple[str, str] | None = None,
    trust_remote_code: bool = False,
    capture_model: pathlib.Path | str | None = None,
) -> pathlib.Path:
    """Fit a Jacobian lens on the thinking of some traces, and save it as a file for `lens_readings`.

    Each text costs one backward pass for each of the model's hidden dimensions.

    Args:
        model: A name on the hub, a folder or a loaded model.
        traces: A table, a file, a run or a view of one. Its languages take turns in giving the texts.
        out: A new `.safetensors` file.
        texts: How many texts are used.
        tokens: How many tokens of each are used, of which the first 16 are only context.
        layers: The layers that get a map. By default, all but the last, which needs none.
        tokenizer: A tokenizer or its name. By default the model's.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
    """

def fluency(
    model: typing.Any,
    traces: lotinterp.run.view.RunView | pandas.DataFrame | pathlib.Path | str,
    *,
    tokenizer: typing.Any = None,
    revision: str | None = None,
    device: str = "auto",
    device_map: str | None = None,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    thinking_format: str | None = None,
    thinking_markers: tuple[str, str] | None = None,
    trust_remote_code: bool = False,
    capture_model: pathlib.Path | str | None = None,
) -> pandas.Series:
    """The model's perplexity of each trace's thinking, given its prompt, by `trace_id`. Lower is more fluent.

    It is missing where there is no thinking.

    Args:
        model: A name on the hub, a folder or a loaded model.
        traces: A table, a run or a file.
        tokenizer: A tokenizer or its name. By default the model's.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
    """

def generate(
    model: typing.Any,
    prompts: collections.abc.Sequence[str]
    | lotinterp.tasks.protocol.Task
    | pandas.DataFrame
    | pathlib.Path
    | str
    | type[lotinterp.tasks.protocol.Task],
    out: pathlib.Path | str,
    *,
    tokenizer: typing.Any = None,
    condition: str = "default",
    directions: lotinterp.run.view.RunView | lotinterp.store.reader.Store | pathlib.Path | str | None = None,
    intervention: lotinterp.interventions.edits.Intervention | None = None,
    source: pathlib.Path | str | None = None,
    max_questions: int | None = None,
    input_languages: collections.abc.Sequence[str] | str = [],
    difficulties: collections.abc.Sequence[int] | int | str = [],
    subjects: collections.abc.Sequence[str] | str = [],
    per_group: int | None = None,
    glossary: pathlib.Path | str | None = None,
    revision: str | None = None,
    device: str = "auto",
    device_map: str | None = None,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    thinking_format: str | None = None,
    thinking_markers: tuple[str, str] | None = None,
    trust_remote_code: bool = False,
    capture_model: pathlib.Path | str | None = None,
    think_in: collections.abc.Sequence[str] | str = [],
    samples: int = 1,
    sampling: collections.abc.Sequence[typing.Literal["single", "mixed"]] | str | typing.Literal["single", "mixed"] = [
        "single"
    ],
    single_in: collections.abc.Sequence[str] | str = [],
    placebos: collections.abc.Sequence[str] | str = [],
    control_temperatures: collections.abc.Sequence[float] | float | str = [],
    seed: int = 0,
    max_thinking_tokens: int = 8192,
    max_answer_tokens: int = 8192,
    stop_loops: bool = True,
    temperature: float | None = None,
    top_p: float | None = None,
    top_k: int | None = None,
    presence_penalty: float | None = None,
    use_prefix: bool = True,
    prefixes: collections.abc.Mapping[str, str] = {},
    prefix_column: str | None = None,
    system_prompts: collections.abc.Mapping[str, str] = {},
    instructions: collections.abc.Mapping[str, str] = {},
    instruct: bool = False,
    switch_for_answer: bool = False,
    answer_language: str | None = None,
    answer_prefix: str | None = None,
    scripts: collections.abc.Sequence[str] | str = [],
    translate_prompts: bool = False,
    mask_answer: bool = False,
    steer: str | None = None,
    steer_from: str = "en",
    strength: float = 1.0,
    unit_norm: bool = False,
    random_direction: bool = False,
    erase: typing.Literal["leace", "projection"] | None = None,
    erase_share: float = 1.0,
    neurons_off: collections.abc.Sequence[str] | str = [],
    neurons_on: str | None = None,
    random_neurons: bool = False,
    edit_layers: collections.abc.Sequence[int] | int | str = [],
    edit_span: typing.Literal["thinking", "prompt", "both"] = "thinking",
    engine: str = "auto",
    batch_size: int | None = None,
    engine_options: collections.abc.Mapping[str, typing.Any] = {},
    base_url: str | None = None,
    server: typing.Literal["auto", "completions", "chat", "deepseek", "gemini"] = "auto",
    served_model: str | None = None,
    requests_per_minute: float | None = None,
    retries: int = 6,
    retry_failed: bool = False,
    timeout: float = 3600,
    shard: str | None = None,
    ray: bool = False,
    ray_address: str | None = None,
    workers: int | None = None,
    gpus_per_worker: float = 1,
) -> pandas.DataFrame:
    """Draw exactly `samples` traces for each prompt and language, and return the run's traces.

    Nothing is drawn twice.

    Args:
        model: A name on the hub, a folder or a loaded model.
        prompts: A file, a named set or task, your own task, a list of prompts, or a table.
        out: The run's folder.
        tokenizer: A tokenizer or its name. By default the model's.
        condition: A name that keeps these traces apart from others in the run.
        directions: The run or store whose activations give the directions for `steer` or `erase`.
        intervention: A ready edit from `lot.steering` or `lot.erasure`, in place of `steer` or `erase`.
        source: A local copy of the named set or task, instead of the hub's.
        max_questions: Use only the first so many questions.
        input_languages: The languages of the prompts. By default, all.
        difficulties: A task's levels, as in `2-8`. For Knights and Knaves they are the numbers of characters.
        subjects: A task's subjects. By default all, but for MMMLU the paper's 18, which `all` widens.
        per_group: For a task, questions of each difficulty or subject.
        glossary: For translation, a table of `term`, `language` and `translation`.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        think_in: Thinking languages, as in `en,de`, or `all`. Without any, thinking is free.
        samples: Traces for each prompt and language.
        sampling: `single` draws `samples` in each language, `mixed` spreads `samples` over the languages, and
            `single,mixed` does both from the same traces.
        single_in: The languages that `single` sampling covers. By default, all.
        placebos: A control: also start English thinking in these unusual ways. They are `paraphrase`, `odd-style`,
            `code`, `nonsense`, `all` for these four, or a name that has your own text in `prefixes`.
        control_temperatures: A control: also think in English at these temperatures, so that each language can be
            compared with English at the same entropy per token.
        seed: The seed from which each trace's own seed is hashed.
        max_thinking_tokens: The thinking budget.
        max_answer_tokens: The most tokens in an answer.
        stop_loops: Stop thinking or an answer that only repeats itself. Otherwise it runs to its budget.
        temperature: 0 is greedy. By default, the model family's.
        top_p: By default, the model family's.
        top_k: 0 is off. By default, the model family's.
        presence_penalty: By default, the model family's.
        use_prefix: Start the thinking with the language's prefix.
        prefixes: Your own prefix for a language, as in `--prefixes.de TEXT`.
        prefix_column: A column of the prompts whose text follows the language's prefix, so that it differs by question.
        system_prompts: A system prompt for a thinking language, or for `all`.
        instructions: Text that goes before the prompt, for a thinking language or for `all`.
        instruct: Add a built-in system prompt and instruction in the thinking language (the paper's 15).
        switch_for_answer: Write the answer under the answer language's system prompt and instruction.
        answer_language: A language, `thinking` or `free`. By default `en` after a thinking prefix, else `free`.
        answer_prefix: Your own text to start the answer with.
        scripts: The only scripts allowed in thinking, as in `Latin,Han`. `Native` is the prompt's own.
        translate_prompts: Spread the samples over translations of the prompt into `think_in`, with thinking free.
        mask_answer: Keep the answer to those scripts too.
        steer: Add this language's direction during thinking.
        steer_from: The direction is the centroid of `steer` minus this language's.
        strength: The multiple of the direction that is added at each edited layer.
        unit_norm: Scale the direction to length 1, so that `strength` is the length of what is added.
        random_direction: The control: add a random direction of the same norm instead.
        erase: Remove the language subspace during thinking, in this way.
        erase_share: For `erase`, the share of the language subspace that is removed.
        neurons_off: Switch these languages' neurons off during thinking.
        neurons_on: Hold this language's neurons at their mean activation during thinking.
        random_neurons: The control: edit as many random neurons in each layer instead.
        edit_layers: The layers that are steered or erased, as in `8,10-12`. By default, the middle one.
        edit_span: The tokens that are edited. `prompt` is all that comes before the thinking.
        engine: `transformers`, `vllm`, `openai`, or your own as `FILE.py:NAME`. `auto` is vLLM where it is installed
            and there is a GPU, and else transformers.
        batch_size: Sequences at once. By default 256 on transformers, and 32 requests to a server.
        engine_options: Arguments of vLLM, as in `--engine-options.tensor_parallel_size 2`, or fields of each request.
        base_url: The server's address. By default `OPENAI_BASE_URL`.
        server: The server's endpoint or provider. `auto` goes by its address and the model's name.
        served_model: The server's name for the model, if that is another.
        requests_per_minute: The most requests a minute, retries included.
        retries: How often a failed request is sent again.
        retry_failed: Try again the samples whose requests failed in an earlier command.
        timeout: Seconds to wait for one reply.
        shard: Do only part I of N, as in `2/8`. The parts count from 0 or from 1, as you like.
        ray: Split the work among the workers of a Ray cluster.
        ray_address: An existing cluster, or `auto` to find it. By default `RAY_ADDRESS`, or else a local one.
        workers: By default, as many as the GPUs allow, or one a node and at least 2.
        gpus_per_worker: GPUs for each Ray worker, where the cluster has any.
    """

def open_store(
    path: lotinterp.run.view.RunView | pathlib.Path | str,
    model: str | None = None,
    condition: str | None = None,
    *,
    lens: bool = ...,
    lens_share: float = ...,
    lens_positions: int | None = ...,
    lens_readings: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    parts: int | None = ...,
    neurons: bool = ...,
    token_states: bool = ...,
    layers: collections.abc.Sequence[int] | int | str = ...,
    site: str = ...,
    span: typing.Literal["thinking", "answer", "prompt", "last_prompt_token", "last_thinking_token"] = ...,
    context: typing.Literal["prompt", "none"] = ...,
    include_prefix: bool = ...,
    overlong: typing.Literal["refuse", "cut", "skip"] = ...,
    batch_tokens: int | None = ...,
) -> lotinterp.store.reader.Store:
    """Open a run's activations, for the traces that count. Arrays are read only when they are used.

    Where the run has several stores, the model's name or any capture setting chooses one, as in `site="mlp"`.

    Args:
        path: A run, a view of one, or a store's own folder.
        model: The model's name.
        condition: Only this condition's traces.
        lens: Also read each layer's top token, for its script and its language.
        lens_share: Read the lens at this share of each span, chosen at random.
        lens_positions: Read the lens at no more than so many random positions of each span. By default, at all.
        lens_readings: Further readings for the language lens: `norm-adjusted`, or a file with a Jacobian or tuned lens.
        parts: Also store the means of so many equal parts of each span.
        neurons: Also store how often each neuron of the MLPs fires, and its mean activation.
        token_states: Also store the state of every token in the span.
        layers: Layers, as in `0,10-12,-1`. By default, all.
        site: What is read in each layer: `block`, `attention`, `mlp`, `input_layernorm`, or the name of any module
            within a block.
        span: The tokens that are read.
        context: `none` shows the model the span's text alone.
        include_prefix: Count the inserted prefix as thinking.
        overlong: What to do with a trace that is longer than the model's context.
        batch_tokens: Tokens in a batch. By default 2,048 on a CPU and 16,384 on a GPU.
    """

def probe(
    store: lotinterp.run.view.RunView | lotinterp.store.reader.Store | pathlib.Path | str,
    target: pandas.Series | str | None = None,
    *,
    estimator: typing.Any = None,
    train: collections.abc.Mapping[str, typing.Any] | None = None,
    test: collections.abc.Mapping[str, typing.Any]
    | lotinterp.run.view.RunView
    | lotinterp.store.reader.Store
    | pathlib.Path
    | str
    | None = None,
    after: lotinterp.interventions.edits.Intervention | None = None,
    method: typing.Literal["ridge", "logistic", "mean_difference"] = "ridge",
    kind: typing.Literal["auto", "classes", "numbers"] = "auto",
    layers: collections.abc.Sequence[int] | int | str = [],
    folds: int = 5,
    seed: int = 0,
) -> lotinterp.probing.result.ProbeResult:
    """Fit a probe to each layer's mean states, and score it on questions that it was not trained on.

    Args:
        store: A store, a run, a view or a path.
        target: A column, `correct`, `trace_entropy` or a Series. By default, the language.
        estimator: Any of scikit-learn's, in place of `method`.
        train: Train on the traces that have these values, as in `{"input_language": "en"}`.
        test: The same for testing, or another store or run to test on.
        after: An intervention that edits the states first.
        method: The kind of probe.
        kind: `auto` is `numbers` for a target with more than two values that are all numbers.
        layers: Layers, as in `0,10-12,-1`. By default, all that are stored.
        folds: The parts into which the questions are split.
        seed: The seed of the folds, the shuffled labels and the intervals.
    """

def probe_tokens(
    store: lotinterp.run.view.RunView | lotinterp.store.reader.Store | pathlib.Path | str,
    target: pandas.Series | str = "script_switch",
    *,
    within: int = 4,
    max_tokens: int = 20000,
    tokenizer: typing.Any = None,
    estimator: typing.Any = None,
    method: typing.Literal["ridge", "logistic", "mean_difference"] = "ridge",
    kind: typing.Literal["auto", "classes", "numbers"] = "auto",
    layers: collections.abc.Sequence[int] | int | str = [],
    folds: int = 5,
    seed: int = 0,
) -> lotinterp.probing.result.ProbeResult:
    """Like `probe`, on a random sample of at most `max_tokens` single tokens' states.

    Args:
        store: A store with token states, or a run, a view or a path.
        target: `script_switch` asks whether another script appears soon. Any other target is the token's trace's.
        within: For `script_switch`, how many tokens ahead it looks.
        max_tokens: The size of the sample.
        tokenizer: A tokenizer or its name. By default the model's.
        estimator: Any of scikit-learn's, in place of `method`.
        method: The kind of probe.
        kind: `auto` is `numbers` for a target with more than two values that are all numbers.
        layers: Layers, as in `0,10-12,-1`. By default, all that are stored.
        folds: The parts into which the questions are split.
        seed: The seed of the folds, the shuffled labels and the intervals.
    """

def recommend(
    run: lotinterp.run.view.RunView | pathlib.Path | str,
    budget: int,
    max_quality_loss: float | None = None,
    *,
    model: str | None = None,
    condition: str | None = None,
    revision: str | None = None,
    device: str = "auto",
    device_map: str | None = None,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    thinking_format: str | None = None,
    thinking_markers: tuple[str, str] | None = None,
    trust_remote_code: bool = False,
    capture_model: pathlib.Path | str | None = None,
) -> lotinterp.analysis.allocation.Recommendation:
    """The samples for each thinking language that give `budget` samples the most Distinct.

    The run's scorer compares the answers of different languages, once, and the run caches those scores.

    Args:
        run: A pilot run, or a view of one.
        budget: Samples for each prompt.
        max_quality_loss: The most points of mean quality to give up against the anchor.
        model: Which of the run's models, if it has several.
        condition: Which of the run's conditions, if it has several.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
    """

def run_study(
    study: pathlib.Path | str,
    out: lotinterp.run.view.RunView | pathlib.Path | str | None = None,
    *,
    preset: pathlib.Path | str | None = None,
    check: bool = True,
    model: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    prompts: typing.Any = ...,
    traces: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    activations: bool = ...,
    same_text: bool = ...,
    parallel_text: pathlib.Path | str | None = ...,
    source: pathlib.Path | str | None = ...,
    max_questions: int | None = ...,
    input_languages: collections.abc.Sequence[str] | str = ...,
    difficulties: collections.abc.Sequence[int] | int | str = ...,
    subjects: collections.abc.Sequence[str] | str = ...,
    per_group: int | None = ...,
    glossary: pathlib.Path | str | None = ...,
    revision: str | None = ...,
    device: str = ...,
    device_map: str | None = ...,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = ...,
    thinking_format: str | None = ...,
    thinking_markers: tuple[str, str] | None = ...,
    trust_remote_code: bool = ...,
    capture_model: pathlib.Path | str | None = ...,
    think_in: collections.abc.Sequence[str] | str = ...,
    samples: int = ...,
    sampling: collections.abc.Sequence[typing.Literal["single", "mixed"]]
    | str
    | typing.Literal["single", "mixed"] = ...,
    single_in: collections.abc.Sequence[str] | str = ...,
    placebos: collections.abc.Sequence[str] | str = ...,
    control_temperatures: collections.abc.Sequence[float] | float | str = ...,
    seed: int = ...,
    max_thinking_tokens: int = ...,
    max_answer_tokens: int = ...,
    stop_loops: bool = ...,
    temperature: float | None = ...,
    top_p: float | None = ...,
    top_k: int | None = ...,
    presence_penalty: float | None = ...,
    use_prefix: bool = ...,
    prefixes: collections.abc.Mapping[str, str] = ...,
    prefix_column: str | None = ...,
    system_prompts: collections.abc.Mapping[str, str] = ...,
    instructions: collections.abc.Mapping[str, str] = ...,
    instruct: bool = ...,
    switch_for_answer: bool = ...,
    answer_language: str | None = ...,
    answer_prefix: str | None = ...,
    scripts: collections.abc.Sequence[str] | str = ...,
    translate_prompts: bool = ...,
    mask_answer: bool = ...,
    steer: str | None = ...,
    steer_from: str = ...,
    strength: float = ...,
    unit_norm: bool = ...,
    random_direction: bool = ...,
    erase: typing.Literal["leace", "projection"] | None = ...,
    erase_share: float = ...,
    neurons_off: collections.abc.Sequence[str] | str = ...,
    neurons_on: str | None = ...,
    random_neurons: bool = ...,
    edit_layers: collections.abc.Sequence[int] | int | str = ...,
    edit_span: typing.Literal["thinking", "prompt", "both"] = ...,
    directions: pathlib.Path | str | None = ...,
    cut_at: float | None = ...,
    close_at_cut: bool = ...,
    switch_to: str | None = ...,
    insert: str | None = ...,
    continue_from: str | None = ...,
    engine: str = ...,
    batch_size: int | None = ...,
    engine_options: collections.abc.Mapping[str, typing.Any] = ...,
    base_url: str | None = ...,
    server: typing.Literal["auto", "completions", "chat", "deepseek", "gemini"] = ...,
    served_model: str | None = ...,
    requests_per_minute: float | None = ...,
    retries: int = ...,
    retry_failed: bool = ...,
    timeout: float = ...,
    lens: bool = ...,
    lens_share: float = ...,
    lens_positions: int | None = ...,
    lens_readings: collections.abc.Sequence[pathlib.Path | str] | pathlib.Path | str = ...,
    parts: int | None = ...,
    neurons: bool = ...,
    token_states: bool = ...,
    layers: collections.abc.Sequence[int] | int | str = ...,
    site: str = ...,
    span: typing.Literal["thinking", "answer", "prompt", "last_prompt_token", "last_thinking_token"] = ...,
    context: typing.Literal["prompt", "none"] = ...,
    include_prefix: bool = ...,
    overlong: typing.Literal["refuse", "cut", "skip"] = ...,
    batch_tokens: int | None = ...,
    metrics: collections.abc.Sequence[
        typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"]
    ]
    | str
    | typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"] = ...,
    set_size: int | None = ...,
    subset_size: int | None = ...,
    equivalence: typing.Literal["classifier", "cosine"] = ...,
    classifier: pathlib.Path | str = ...,
    embedder: pathlib.Path | str = ...,
    threshold: float | None = ...,
    include_unfinished: bool = ...,
    judge: pathlib.Path | str = ...,
    judge_engine: str = ...,
    judge_url: str | None = ...,
    judge_prompt: pathlib.Path | str | None = ...,
    judge_tokens: int = ...,
    detector: pathlib.Path | str | None = ...,
    mixing: bool | None = ...,
    strip_maths: bool = ...,
    scorers: typing.Any = ...,
    anchor: str = ...,
    weighting: typing.Literal["trace", "token"] = ...,
    first_sample: bool = ...,
    pca: typing.Literal["mean", "anchor"] = ...,
    questions: typing.Literal["common", "all"] = ...,
    standardise: bool = ...,
    compliant_answers: bool = ...,
    language_texts: collections.abc.Mapping[str, str] = ...,
    outcomes: collections.abc.Sequence[str] | str = ...,
    shard: str | None = ...,
    ray: bool = ...,
    ray_address: str | None = ...,
    workers: int | None = ...,
    gpus_per_worker: float = ...,
) -> pathlib.Path:
    """Run a study, and return the report's path. Only what is missing is computed.

    The results equal those of a new folder, whatever the run held before. A `shard` writes no report, and returns
    the run's folder.

    Args:
        study: A TOML file, or the name of a bundled study.
        out: The run's folder. By default it is under `runs/`.
        preset: A capture preset, by name or as a TOML file.
        check: Run `check_study` first, if 2,000 or more traces are to be drawn in this one process.
        model: Models on the Hugging Face hub, or folders, as in `A,B`.
        prompts: A file of prompts, a named set or task, your own task as `FILE.py:NAME`, or a list of prompts.
        traces: Files of traces, or folders of them, to study instead of generating.
        activations: Capture activations.
        same_text: A control: also measure distances on the same text in every language.
        parallel_text: For `same_text`, a table with a column for each language. By default, built-in sentences.
        source: A local copy of the named set or task, instead of the hub's.
        max_questions: Use only the first so many questions.
        input_languages: The languages of the prompts. By default, all.
        difficulties: A task's levels, as in `2-8`. For Knights and Knaves they are the numbers of characters.
        subjects: A task's subjects. By default all, but for MMMLU the paper's 18, which `all` widens.
        per_group: For a task, questions of each difficulty or subject.
        glossary: For translation, a table of `term`, `language` and `translation`.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        think_in: Thinking languages, as in `en,de`, or `all`. Without any, thinking is free.
        samples: Traces for each prompt and language.
        sampling: `single` draws `samples` in each language, `mixed` spreads `samples` over the languages, and
            `single,mixed` does both from the same traces.
        single_in: The languages that `single` sampling covers. By default, all.
        placebos: A control: also start English thinking in these unusual ways. They are `paraphrase`, `odd-style`,
            `code`, `nonsense`, `all` for these four, or a name that has your own text in `prefixes`.
        control_temperatures: A control: also think in English at these temperatures, so that each language can be
            compared with English at the same entropy per token.
        seed: The seed from which each trace's own seed is hashed.
        max_thinking_tokens: The thinking budget.
        max_answer_tokens: The most tokens in an answer.
        stop_loops: Stop thinking or an answer that only repeats itself. Otherwise it runs to its budget.
        temperature: 0 is greedy. By default, the model family's.
        top_p: By default, the model family's.
        top_k: 0 is off. By default, the model family's.
        presence_penalty: By default, the model family's.
        use_prefix: Start the thinking with the language's prefix.
        prefixes: Your own prefix for a language, as in `--prefixes.de TEXT`.
        prefix_column: A column of the prompts whose text follows the language's prefix, so that it differs by question.
        system_prompts: A system prompt for a thinking language, or for `all`.
        instructions: Text that goes before the prompt, for a thinking language or for `all`.
        instruct: Add a built-in system prompt and instruction in the thinking language (the paper's 15).
        switch_for_answer: Write the answer under the answer language's system prompt and instruction.
        answer_language: A language, `thinking` or `free`. By default `en` after a thinking prefix, else `free`.
        answer_prefix: Your own text to start the answer with.
        scripts: The only scripts allowed in thinking, as in `Latin,Han`. `Native` is the prompt's own.
        translate_prompts: Spread the samples over translations of the prompt into `think_in`, with thinking free.
        mask_answer: Keep the answer to those scripts too.
        steer: Add this language's direction during thinking.
        steer_from: The direction is the centroid of `steer` minus this language's.
        strength: The multiple of the direction that is added at each edited layer.
        unit_norm: Scale the direction to length 1, so that `strength` is the length of what is added.
        random_direction: The control: add a random direction of the same norm instead.
        erase: Remove the language subspace during thinking, in this way.
        erase_share: For `erase`, the share of the language subspace that is removed.
        neurons_off: Switch these languages' neurons off during thinking.
        neurons_on: Hold this language's neurons at their mean activation during thinking.
        random_neurons: The control: edit as many random neurons in each layer instead.
        edit_layers: The layers that are steered or erased, as in `8,10-12`. By default, the middle one.
        edit_span: The tokens that are edited. `prompt` is all that comes before the thinking.
        directions: The run or store whose activations give the directions. In a study, by default those of its first
            condition that has no intervention.
        cut_at: Continue other traces: keep this share of each one's thinking, and draw the rest again.
        close_at_cut: Close the thinking at the cut, so that the model must answer at once.
        switch_to: Insert this language's prefix at the cut.
        insert: Insert this text at the cut.
        continue_from: The condition whose traces are continued. By default the first that neither cuts nor edits.
        engine: `transformers`, `vllm`, `openai`, or your own as `FILE.py:NAME`. `auto` is vLLM where it is installed
            and there is a GPU, and else transformers.
        batch_size: Sequences at once. By default 256 on transformers, and 32 requests to a server.
        engine_options: Arguments of vLLM, as in `--engine-options.tensor_parallel_size 2`, or fields of each request.
        base_url: The server's address. By default `OPENAI_BASE_URL`.
        server: The server's endpoint or provider. `auto` goes by its address and the model's name.
        served_model: The server's name for the model, if that is another.
        requests_per_minute: The most requests a minute, retries included.
        retries: How often a failed request is sent again.
        retry_failed: Try again the samples whose requests failed in an earlier command.
        timeout: Seconds to wait for one reply.
        lens: Also read each layer's top token, for its script and its language.
        lens_share: Read the lens at this share of each span, chosen at random.
        lens_positions: Read the lens at no more than so many random positions of each span. By default, at all.
        lens_readings: Further readings for the language lens: `norm-adjusted`, or a file with a Jacobian or tuned lens.
        parts: Also store the means of so many equal parts of each span.
        neurons: Also store how often each neuron of the MLPs fires, and its mean activation.
        token_states: Also store the state of every token in the span.
        layers: Layers, as in `0,10-12,-1`. By default, all.
        site: What is read in each layer: `block`, `attention`, `mlp`, `input_layernorm`, or the name of any module
            within a block.
        span: The tokens that are read.
        context: `none` shows the model the span's text alone.
        include_prefix: Count the inserted prefix as thinking.
        overlong: What to do with a trace that is longer than the model's context.
        batch_tokens: Tokens in a batch. By default 2,048 on a CPU and 16,384 on a GPU.
        metrics: What is measured on each set of answers.
        set_size: Answers in a set. By default the run's `samples`, or up to 15 for a file.
        subset_size: Answers at which `expected_distinct` is taken. By default half a set.
        equivalence: What decides that two answers are the same, for Distinct.
        classifier: The pair classifier.
        embedder: A sentence-transformers model.
        threshold: A pair is the same above this score. By default 0.102 for a classifier, 0.8 for cosine.
        include_unfinished: Also score `budget`, `length` and `loop` answers.
        judge: The model that grades quality: a service's name, or any model.
        judge_engine: The judge's `engine`. `auto` is `openai` for a service's name or with `judge_url`.
        judge_url: The judge's server. By default `OPENAI_BASE_URL`, or OpenAI's.
        judge_prompt: A file with your own prompt, holding `{prompt}` and `{answer}`.
        judge_tokens: The judge's budget, for thinking and again for its answer.
        detector: `lingua`, `fasttext`, `glotlid`, or a fastText model's file. By default lingua for compliance and
            fastText for mixing.
        mixing: Label each line's language. By default, with a `detector` or with multilingual prompts.
        strip_maths: Take maths and code out of a text before its language is detected, for mixing and compliance. The
            papers do not.
        scorers: Your own scorers, as `FILE.py:NAME`. In Python, also the decorated functions themselves.
        anchor: The language from which distances are measured.
        weighting: What counts equally in a centroid.
        first_sample: Build centroids from each question's first sample alone.
        pca: The origin of the map's principal axes.
        questions: Compare diversity on the questions that all sets share, or on each set's own.
        standardise: A control: check the correlation with distance after standardising each dimension.
        compliant_answers: A control: check the gain in diversity among the answers in the language asked for.
        language_texts: For the language lens, a file of text in a further language, as in `--language-texts.am FILE`.
        outcomes: Numeric columns to report by language and to correlate with distance, as your scorers' are.
        shard: Do only part I of N, as in `2/8`. The parts count from 0 or from 1, as you like.
        ray: Split the work among the workers of a Ray cluster.
        ray_address: An existing cluster, or `auto` to find it. By default `RAY_ADDRESS`, or else a local one.
        workers: By default, as many as the GPUs allow, or one a node and at least 2.
        gpus_per_worker: GPUs for each Ray worker, where the cluster has any.
    """

def score(
    run: lotinterp.run.view.RunView | pathlib.Path | str,
    *,
    metrics: collections.abc.Sequence[
        typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"]
    ]
    | str
    | typing.Literal["distinct", "expected_distinct", "similarity", "vendi", "quality", "pluralism"] = ...,
    set_size: int | None = ...,
    subset_size: int | None = ...,
    equivalence: typing.Literal["classifier", "cosine"] = ...,
    classifier: pathlib.Path | str = ...,
    embedder: pathlib.Path | str = ...,
    threshold: float | None = ...,
    include_unfinished: bool = ...,
    judge: pathlib.Path | str = ...,
    judge_engine: str = ...,
    judge_url: str | None = ...,
    judge_prompt: pathlib.Path | str | None = ...,
    judge_tokens: int = ...,
    detector: pathlib.Path | str | None = ...,
    mixing: bool | None = ...,
    strip_maths: bool = ...,
    scorers: typing.Any = ...,
    revision: str | None = ...,
    device: str = ...,
    device_map: str | None = ...,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = ...,
    thinking_format: str | None = ...,
    thinking_markers: tuple[str, str] | None = ...,
    trust_remote_code: bool = ...,
    capture_model: pathlib.Path | str | None = ...,
    shard: str | None = ...,
    ray: bool = ...,
    ray_address: str | None = ...,
    workers: int | None = ...,
    gpus_per_worker: float = ...,
) -> None:
    """Compute the scores that a run lacks. A setting that is given here becomes the run's own.

    Your own code runs only if this call names it in `scorers`, which replaces the run's earlier list.

    Args:
        run: A run, or a view to score only that part.
        metrics: What is measured on each set of answers.
        set_size: Answers in a set. By default the run's `samples`, or up to 15 for a file.
        subset_size: Answers at which `expected_distinct` is taken. By default half a set.
        equivalence: What decides that two answers are the same, for Distinct.
        classifier: The pair classifier.
        embedder: A sentence-transformers model.
        threshold: A pair is the same above this score. By default 0.102 for a classifier, 0.8 for cosine.
        include_unfinished: Also score `budget`, `length` and `loop` answers.
        judge: The model that grades quality: a service's name, or any model.
        judge_engine: The judge's `engine`. `auto` is `openai` for a service's name or with `judge_url`.
        judge_url: The judge's server. By default `OPENAI_BASE_URL`, or OpenAI's.
        judge_prompt: A file with your own prompt, holding `{prompt}` and `{answer}`.
        judge_tokens: The judge's budget, for thinking and again for its answer.
        detector: `lingua`, `fasttext`, `glotlid`, or a fastText model's file. By default lingua for compliance and
            fastText for mixing.
        mixing: Label each line's language. By default, with a `detector` or with multilingual prompts.
        strip_maths: Take maths and code out of a text before its language is detected, for mixing and compliance. The
            papers do not.
        scorers: Your own scorers, as `FILE.py:NAME`. In Python, also the decorated functions themselves.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        shard: Do only part I of N, as in `2/8`. The parts count from 0 or from 1, as you like.
        ray: Split the work among the workers of a Ray cluster.
        ray_address: An existing cluster, or `auto` to find it. By default `RAY_ADDRESS`, or else a local one.
        workers: By default, as many as the GPUs allow, or one a node and at least 2.
        gpus_per_worker: GPUs for each Ray worker, where the cluster has any.
    """

def trace_lens(
    model: typing.Any,
    trace: collections.abc.Mapping[str, typing.Any] | pandas.Series | str,
    *,
    top: int = 5,
    layers: collections.abc.Sequence[int] = (),
    tokenizer: typing.Any = None,
    revision: str | None = None,
    device: str = "auto",
    device_map: str | None = None,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    thinking_format: str | None = None,
    thinking_markers: tuple[str, str] | None = None,
    trust_remote_code: bool = False,
    capture_model: pathlib.Path | str | None = None,
) -> lotinterp.measures.trace_lens.TraceLens:
    """Read each layer's state at each thinking position as a distribution over the next token.

    Args:
        model: A name on the hub, a folder or a loaded model.
        trace: A row of a table of traces, or the text of some thinking.
        top: How many of the likeliest tokens are kept.
        layers: The layers to read. By default, all.
        tokenizer: A tokenizer or its name. By default the model's.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
    """

def translate(
    model: typing.Any,
    prompts: collections.abc.Sequence[str]
    | lotinterp.tasks.protocol.Task
    | pandas.DataFrame
    | pathlib.Path
    | str
    | type[lotinterp.tasks.protocol.Task],
    into: collections.abc.Sequence[str] | str,
    out: pathlib.Path | str,
    *,
    max_thinking_tokens: int = 8192,
    source: pathlib.Path | str | None = None,
    max_questions: int | None = None,
    input_languages: collections.abc.Sequence[str] | str = [],
    difficulties: collections.abc.Sequence[int] | int | str = [],
    subjects: collections.abc.Sequence[str] | str = [],
    per_group: int | None = None,
    glossary: pathlib.Path | str | None = None,
    revision: str | None = None,
    device: str = "auto",
    device_map: str | None = None,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    thinking_format: str | None = None,
    thinking_markers: tuple[str, str] | None = None,
    trust_remote_code: bool = False,
    capture_model: pathlib.Path | str | None = None,
    engine: str = "auto",
    batch_size: int | None = None,
    engine_options: collections.abc.Mapping[str, typing.Any] = {},
    base_url: str | None = None,
    server: typing.Literal["auto", "completions", "chat", "deepseek", "gemini"] = "auto",
    served_model: str | None = None,
    requests_per_minute: float | None = None,
    retries: int = 6,
    retry_failed: bool = False,
    timeout: float = 3600,
) -> pandas.DataFrame:
    """The questions in other languages, under the same question_id. They are also written to out/prompts.jsonl.

    Args:
        model: The translator: a name on the hub, a folder, a loaded model, or a service's name.
        prompts: A file, a named set or task, a list of prompts, or a table.
        into: The languages.
        out: A run's folder, which caches finished translations.
        max_thinking_tokens: The translator's budget, for thinking and again for its reply.
        source: A local copy of the named set or task, instead of the hub's.
        max_questions: Use only the first so many questions.
        input_languages: The languages of the prompts. By default, all.
        difficulties: A task's levels, as in `2-8`. For Knights and Knaves they are the numbers of characters.
        subjects: A task's subjects. By default all, but for MMMLU the paper's 18, which `all` widens.
        per_group: For a task, questions of each difficulty or subject.
        glossary: For translation, a table of `term`, `language` and `translation`.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
        engine: `transformers`, `vllm`, `openai`, or your own as `FILE.py:NAME`. `auto` is vLLM where it is installed
            and there is a GPU, and else transformers.
        batch_size: Sequences at once. By default 256 on transformers, and 32 requests to a server.
        engine_options: Arguments of vLLM, as in `--engine-options.tensor_parallel_size 2`, or fields of each request.
        base_url: The server's address. By default `OPENAI_BASE_URL`.
        server: The server's endpoint or provider. `auto` goes by its address and the model's name.
        served_model: The server's name for the model, if that is another.
        requests_per_minute: The most requests a minute, retries included.
        retries: How often a failed request is sent again.
        retry_failed: Try again the samples whose requests failed in an earlier command.
        timeout: Seconds to wait for one reply.
    """

def word_lens(
    model: typing.Any,
    words: pandas.DataFrame | pathlib.Path | str,
    *,
    languages: collections.abc.Sequence[str] = (),
    position: int = -1,
    layers: collections.abc.Sequence[int] = (),
    reading: str = "plain",
    tokenizer: typing.Any = None,
    revision: str | None = None,
    device: str = "auto",
    device_map: str | None = None,
    dtype: typing.Literal["auto", "float32", "bfloat16", "float16"] = "auto",
    thinking_format: str | None = None,
    thinking_markers: tuple[str, str] | None = None,
    trust_remote_code: bool = False,
    capture_model: pathlib.Path | str | None = None,
) -> xarray.core.dataarray.DataArray:
    """The mean probability that a layer's next token begins each language's word: (language, layer).

    A token that could begin the words of two languages counts for neither. The coordinates `low` and `high` have the
    95 % interval over prompts. `prompts` counts those that were used, in which every language has a token of its own.

    Args:
        model: A name on the hub, a folder or a loaded model.
        words: A table or a file with the column `prompt`, which is plain text, and a column of words for each
            language. `|` separates alternatives.
        languages: The columns of words. By default those that name a language, but for `id` and `no`.
        position: The token of each prompt whose state is read. -1 is the last.
        layers: The layers to read. By default, all.
        reading: `plain`, or a file with a Jacobian or tuned lens.
        tokenizer: A tokenizer or its name. By default the model's.
        revision: Branch, tag or commit on the hub. By default a run keeps the commit it began with.
        device: A torch device. `auto` takes CUDA, then MPS, then the CPU.
        device_map: Spread the model over devices: `auto`, `balanced` or `sequential`. With several GPUs and no
            `device`, it is `auto` on transformers. On vLLM it means tensor parallelism.
        dtype: `auto` is bfloat16 on a GPU that supports it, and float32 elsewhere.
        thinking_format: One of `r1`, `qwq`, `s1`, `qwen3.5`, `qwen3`, `gpt-oss`, `gemma4`, `magistral`,
            `magistral-2506`, `seed`, `think`, `plain`. By default it is read from the model's chat template.
        thinking_markers: The text that opens thinking and the text that closes it, for any other format.
        trust_remote_code: Run code from the model's repository, and the hub's kernels for quantised weights.
        capture_model: Capture activations with this model in place of the one that generates, such as the unquantised
            sibling of a quantised model.
    """

def write_report(
    run: lotinterp.run.view.RunView | pathlib.Path | str,
    *,
    only_if_changed: bool = False,
    anchor: str = ...,
    weighting: typing.Literal["trace", "token"] = ...,
    first_sample: bool = ...,
    pca: typing.Literal["mean", "anchor"] = ...,
    questions: typing.Literal["common", "all"] = ...,
    standardise: bool = ...,
    compliant_answers: bool = ...,
    language_texts: collections.abc.Mapping[str, str] = ...,
    outcomes: collections.abc.Sequence[str] | str = ...,
) -> pathlib.Path:
    """Write a run's report.html and its files for a paper, and return the page's path. Settings become the run's own.

    Args:
        run: A run. The report on a view goes to a folder of its own under `reports/`, and changes no setting.
        only_if_changed: Keep a report that is up to date.
        anchor: The language from which distances are measured.
        weighting: What counts equally in a centroid.
        first_sample: Build centroids from each question's first sample alone.
        pca: The origin of the map's principal axes.
        questions: Compare diversity on the questions that all sets share, or on each set's own.
        standardise: A control: check the correlation with distance after standardising each dimension.
        compliant_answers: A control: check the gain in diversity among the answers in the language asked for.
        language_texts: For the language lens, a file of text in a further language, as in `--language-texts.am FILE`.
        outcomes: Numeric columns to report by language and to correlate with distance, as your scorers' are.
    """
