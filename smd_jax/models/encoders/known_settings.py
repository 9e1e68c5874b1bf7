"""Every setting that we know in a published model's files. Any other is refused.

A table gives each setting the values that we can run, or a table of its own, or `ANY`. That is for
one that we apply, and for one that cannot change a score.
"""

from typing import Any

from smd_jax.base import InputError
from smd_jax.storage import folders
from smd_jax.storage.hub import Checkpoint

Config = dict[str, Any]

ANY = object()


def _any(*names: str) -> Config:
    return dict.fromkeys(" ".join(names).split(), ANY)


# config.json
ENCODER = {
    "hidden_act": ["gelu"],
    "activation": ["gelu"],
    "position_embedding_type": ["absolute"],
    "relative_attention_num_buckets": [32],
    "pruned_heads": {},
    "sentence_transformers": _any("activation_fn version"),
    **{key: [False] for key in ("is_decoder", "is_encoder_decoder", "add_cross_attention")},
} | _any(
    # We apply these.
    "model_type architectures tokenizer_class num_hidden_layers n_layers num_attention_heads",
    "n_heads layer_norm_eps pad_token_id id2label num_labels sbert_ce_default_activation_function",
    # The weights show these.
    "vocab_size hidden_size dim intermediate_size hidden_dim max_position_embeddings",
    "type_vocab_size sinusoidal_pos_embds embedding_size label2id dtype torch_dtype",
    # These are for training.
    "attention_probs_dropout_prob hidden_dropout_prob classifier_dropout attention_dropout dropout",
    "qa_dropout seq_classif_dropout initializer_range gradient_checkpointing problem_type",
    "finetuning_task tie_word_embeddings tie_weights_ tie_encoder_decoder",
    # These say how PyTorch or TensorFlow is to run it, and what they are to return.
    "transformers_version use_cache return_dict output_past output_attentions output_hidden_states",
    "chunk_size_feed_forward torchscript use_bfloat16 tf_legacy_loss cross_attention_hidden_size",
    # Google's first checkpoints have these, which nothing reads.
    "directionality pooler_fc_size pooler_num_attention_heads pooler_num_fc_layers",
    "pooler_size_per_head pooler_type",
    # These are for generating text. Some releases wrote them for every model.
    "bos_token_id eos_token_id eos_token_ids sep_token_id decoder_start_token_id prefix do_sample",
    "max_length min_length early_stopping num_beams num_beam_groups diversity_penalty temperature",
    "top_k top_p typical_p repetition_penalty length_penalty no_repeat_ngram_size bad_words_ids",
    "encoder_no_repeat_ngram_size num_return_sequences output_scores return_dict_in_generate",
    "forced_bos_token_id forced_eos_token_id remove_invalid_values task_specific_params",
    "exponential_decay_length_penalty suppress_tokens begin_suppress_tokens",
)

# tokenizer_config.json
TOKENIZER = {"truncation_side": ["right"], "padding_side": ["right"]} | _any(
    # We apply or check these.
    "tokenizer_class do_lower_case strip_accents tokenize_chinese_chars add_prefix_space",
    "model_max_length max_len model_input_names added_tokens_decoder",
    # tokenizer.json has these too.
    "unk_token sep_token pad_token cls_token mask_token bos_token eos_token",
    "additional_special_tokens extra_special_tokens model_specific_special_tokens",
    # sentence-transformers sets these anew for each call.
    "max_length stride truncation truncation_strategy padding pad_to_multiple_of pad_token_type_id",
    # These are for decoding, for the tokenisers written in Python, and for typed special tokens.
    "clean_up_tokenization_spaces errors trim_offsets do_basic_tokenize never_split",
    "sp_model_kwargs full_tokenizer_file split_special_tokens",
    # These say where it was loaded from.
    "name_or_path special_tokens_map_file tokenizer_file backend is_local local_files_only",
    "from_slow use_fast",
)

# An entry of modules.json
MODULE: Config = {"kwargs": [[]]} | _any("idx name path type")

# config_sentence_transformers.json
_PIPELINE = _any("model_type prompts default_prompt_name requirements")
SENTENCE_MODEL = _PIPELINE | _any("similarity_fn_name truncate_dim")
CROSS_ENCODER = _PIPELINE | _any("activation_fn keep_in_fp32_modules")


def transformer(task: str, output: str, name: str) -> Config:
    """sentence_bert_config.json, for a module that passes on the model's `output` by that name."""
    text = {"truncation": [True, "longest_first"]} | _any("max_length padding")
    unused = "common", "audio", "image", "video", "chat_template"
    overrides = "model_args tokenizer_args config_args model_kwargs processor_kwargs config_kwargs"
    return {
        "transformer_task": [task],
        "modality_config": {"text": {"method": ["forward"], "method_output_name": [output]}},
        "module_output_name": [name],
        "processing_kwargs": {"text": text} | {key: {} for key in unused},
        **{key: [None] for key in ("query_length", "document_length", "query_expansion")},
        **{key: _any("trust_remote_code") for key in overrides.split()},  # The library drops that.
    } | _any("max_seq_length do_lower_case unpad_inputs")


# The config.json of each later module. Early releases had a switch for each way of pooling, and
# these are in the order of `head.POOLINGS`.
_WAYS = "cls_token max_tokens mean_tokens mean_sqrt_len_tokens weightedmean_tokens lasttoken"
SWITCHES = [f"pooling_mode_{way}" for way in _WAYS.split()]
POOLING = _any(
    "embedding_dimension word_embedding_dimension pooling_mode include_prompt", *SWITCHES
)
NORMALIZE: Config = {
    "module_input_name": ["sentence_embedding"],
    "module_output_name": ["sentence_embedding", None],
}
DENSE = NORMALIZE | _any("in_features out_features bias activation_function")
DENSE["use_residual"] = [False]

# model2vec's config.json. All but the length say how the table was made, or cannot move a cosine.
MODEL2VEC = {"model_type": ["model2vec"], "architectures": [["StaticModel"]]} | _any(
    "max_length normalize tokenizer_name apply_pca apply_zipf sif_coefficient hidden_dim",
    "seq_length pooling embedding_dtype vocabulary_quantization",
)


def read(checkpoint: Checkpoint, file: str, known: Config, *, required: bool = False) -> Config:
    """The checked settings in one of the model's files. There are none if it lacks the file."""
    path = checkpoint.require(file) if required else checkpoint.find(file)
    settings = folders.read_json(path) if path else {}
    check(checkpoint, file, settings, known)
    return settings


def check(checkpoint: Checkpoint, file: str, settings: Any, known: Config, above: str = "") -> None:
    """Refuses a setting or a value that is not `known`. `above` names their table."""
    source, place = checkpoint.source, checkpoint.place(file)
    if not isinstance(settings, dict):
        raise InputError(f"{source} is damaged: {above[:-1] or place} is not a JSON object.")
    for key, value in settings.items():
        allowed = known.get(key)
        found = f"{source} has {above}{key:.80} = {value!s:.80} in {place}"
        if isinstance(allowed, dict):
            check(checkpoint, file, value or {}, allowed, f"{above}{key}.")
        elif isinstance(allowed, list) and value not in allowed:
            raise InputError(f"{found}, and only {allowed[0]} is supported.")
        elif key == "auto_map":
            raise InputError(f"{found}, so it needs code of its own, which we never run.")
        elif allowed is None and not key.startswith("_"):  # Those are a library's own notes.
            raise InputError(
                f"{found}. That setting is not supported, and the scores could be wrong without "
                "it. If you know that it changes nothing, delete it in a copy of the model."
            )


def one_of(checkpoint: Checkpoint, what: str, found: Any, supported: Any) -> None:
    if found not in supported:
        raise InputError(
            f"{checkpoint.source} has the {what} {found!r:.80}, which is not supported. "
            f"Those that are: {', '.join(supported)}."
        )
