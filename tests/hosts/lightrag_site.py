"""Runs LightRAG with a stand-in for its model: python -m tests.hosts.lightrag_site WORKSPACE insert|delete DOCUMENT...

It takes its database from the POSTGRES_ variables, and works in the current directory.
"""

import asyncio
import re
import sys

import numpy
from lightrag import LightRAG
from lightrag.utils import EmbeddingFunc, Tokenizer

# Each line is a chunk, and says that two people met. Ada and Bob meet in more chunks than a node may list.
DOCUMENTS = {
    "first": ["Ada met Bob", "Bob met Ada", "Ada met Bob again", "Cy met Ada", "Dee met Émile", "Bob met Cy"],
    "second": ["Ada met Bob at last", "Cy met Zoe"],
}


class Letters:
    def encode(self, text):
        return [ord(letter) for letter in text]

    def decode(self, tokens):
        return "".join(map(chr, tokens))


async def extract(prompt, **_):
    lines = []
    for one, other in re.findall(r"@@(\w+) met (\w+)", prompt):
        lines += [f"entity<|#|>{name}<|#|>person<|#|>{name} is a person." for name in (one, other)]
        lines.append(f"relation<|#|>{one}<|#|>{other}<|#|>meeting<|#|>They met.")
    return "\n".join([*lines, "<|COMPLETE|>"])


async def embed(texts, **_):
    return numpy.ones((len(texts), 4))


async def main(workspace, action, *documents):
    rag = LightRAG(
        working_dir=".",
        workspace=workspace,
        kv_storage="PGKVStorage",
        vector_storage="PGVectorStorage",
        graph_storage="PGTableGraphStorage",
        doc_status_storage="PGDocStatusStorage",
        llm_model_func=extract,
        embedding_func=EmbeddingFunc(4, func=embed),
        tokenizer=Tokenizer("letters", Letters()),
        entity_extract_max_gleaning=0,
        max_source_ids_per_entity=2,
        max_source_ids_per_relation=2,
        source_ids_limit_method="KEEP",
    )
    await rag.initialize_storages()
    for name in documents:
        if action == "insert":
            text = "\n".join(f"@@{line}." for line in DOCUMENTS[name])
            await rag.ainsert(text, ids=name, file_paths=name, split_by_character="\n", split_by_character_only=True)
        else:
            result = await rag.adelete_by_doc_id(name, delete_llm_cache=True)
            assert result.status == "success", result
    await rag.finalize_storages()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
