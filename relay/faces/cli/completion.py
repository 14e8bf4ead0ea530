"""`relay completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from relay.faces.cli.root import COMPLETE_VARIABLE
from relay.faces.cli.session import Session

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script for Tab completion in a shell.

    \b
      bash 4.4+  relay completion bash > ~/.relay.bash; echo '. ~/.relay.bash' >> ~/.bashrc
      zsh        relay completion zsh > ~/.relay.zsh; echo '. ~/.relay.zsh' >> ~/.zshrc
      fish       mkdir -p ~/.config/fish/completions
                 relay completion fish > ~/.config/fish/completions/relay.fish
    """
    session: Session = ctx.obj
    script = _SHELLS[shell](ctx.find_root().command, {}, "relay", COMPLETE_VARIABLE).source()
    if shell == "zsh":
        # macOS's zsh starts without its completion system, which the script needs.
        start = "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }"
        script = script.replace("\n", f"\n{start}\n", 1)
    session.console.out(script.rstrip("\n"))
