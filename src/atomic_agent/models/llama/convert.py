"""SmolLM2's safetensors as an 8-bit GGUF file, without torch.

Run as `python -m … WEIGHTS CONFIG TOKENIZER TARGET`.
"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from atomic_agent.core.messages import Json

# The model's own template drops tools without a word. llama.cpp derives its parser from this one.
TEMPLATE = r"""
{%- set told = messages[0].content if messages[0].role == 'system' else 'You are helpful.' %}
{{- '<|im_start|>system\n' + told }}
{%- if tools %}
  {{- '\n\nYour tools:' }}
  {%- for tool in tools %}{{ '\n' }}{{ tool.function | tojson }}{% endfor %}
  {{- '\nCall one with:\n<tool_call>\n{"name": "NAME", "arguments": {...}}\n</tool_call>' }}
{%- endif %}
{{- '<|im_end|>\n' }}
{%- for message in messages %}
  {%- if message.role != 'system' %}
    {{- '<|im_start|>' + ('assistant' if message.role == 'assistant' else 'user') + '\n' }}
    {%- if message.content is string %}{{ message.content }}
    {%- else %}{% for part in message.content or [] %}{{ part.text }}{% endfor %}{% endif %}
    {%- for call in message.tool_calls or [] %}
      {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' }}
      {{- call.function.arguments | tojson }}
      {{- '}\n</tool_call>' }}
    {%- endfor %}
    {{- '<|im_end|>\n' }}
  {%- endif %}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}
""".strip()


def convert(weights: str, config_file: str, tokenizer_file: str, target: str) -> None:
    config = json.loads(Path(config_file).read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _describe(writer, config)
    _add_vocabulary(writer, json.loads(Path(tokenizer_file).read_bytes()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in _tensors(weights):
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows, where transformers rotates halves.
            halves = tensor.reshape(count, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if tensor.ndim == 2 else "F32"]
        renamed = names.get_name(name, try_suffixes=(".weight",)) or name
        writer.add_tensor(renamed, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    with open(target, "rb") as file:
        os.fsync(file.fileno())


def _describe(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(TEMPLATE)


def _add_vocabulary(writer: gguf.GGUFWriter, tokenizer: Json) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {it["content"] for it in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if it in special else "NORMAL"] for it in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def _tensors(path: str) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """NumPy has no bfloat16, so the safetensors library cannot read these without torch."""
    with open(path, "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
        header.pop("__metadata__", None)
        for name, tensor in header.items():
            if tensor["dtype"] != "BF16":
                sys.exit(f"{name} is {tensor['dtype']}, and only BF16 is converted")
            first, last = tensor["data_offsets"]
            file.seek(start + first)
            halves = np.frombuffer(file.read(last - first), "<u2")
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])


if __name__ == "__main__":
    convert(*sys.argv[1:])
