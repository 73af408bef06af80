"""prune, share and cache."""

from collections import Counter
from typing import Annotated

import typer

from scaling.cli.study import FolderArgument
from scaling.cli.terminal import JsonOption, print_json, print_table, say
from scaling.parsing.sizes import format_bytes


def prune(
    folder: FolderArgument,
    yes: Annotated[bool, typer.Option("--yes", help="Delete it, for good.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List what a study's store holds that its plan no longer uses: corpora, runs and weights."""
    from scaling.study import Store, upkeep

    store = Store.open(folder)
    found = upkeep.prune(store) if yes else upkeep.unused(store, store.plan())
    if as_json:
        print_json(found._asdict() | {"removed": yes})
    elif not any(found):
        print("The plan uses all that the store holds.")
    else:
        kinds = ("corpus", "run, with its weights", "weights that `keep` rules out")
        print_table(
            ["unused", "name"],
            ([kind, name] for kind, names in zip(kinds, found, strict=True) for name in names),
        )
        print(
            "These have been deleted." if yes else "To delete these, and any use of their models, add --yes."
        )


def share(
    folder: FolderArgument,
    out: Annotated[str, typer.Argument(help="A new folder or bucket URL for the copy.")],
    as_json: JsonOption = False,
) -> None:
    """Copy a study's report, results and models, without its texts."""
    from scaling.report import write_report
    from scaling.storage.folder import Folder
    from scaling.study import Store, upkeep

    store, copy = Store.open(folder), Folder.at(out)
    write_report(store, again=False)  # it cannot be made without the texts
    upkeep.share(store, copy)
    say("The copy has each corpus's alphabet, and its models may have memorised passages.")
    print_json({"out": str(copy)}) if as_json else print(f"Shared: {copy}")


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete it all. It is made again when needed.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the size of the cache of downloads, prepared corpora and compiled code."""
    from scaling.storage.cache import cache_folder, entries, remove, size_limit

    sizes, limit = Counter[str](), size_limit()
    for entry in entries():
        sizes[entry.kind] += entry.size
        if clear:
            remove(entry)
    if as_json:
        print_json({"folder": str(cache_folder()), "limit": limit, "bytes": sizes, "cleared": clear})
        return
    print_table(
        ["in the cache", "size"], ([kind, format_bytes(size)] for kind, size in sorted(sizes.items()))
    )
    state = "has been cleared of" if clear else "holds"
    print(f"{cache_folder()} {state} {format_bytes(sizes.total())}. Its limit is {format_bytes(limit)}.")
