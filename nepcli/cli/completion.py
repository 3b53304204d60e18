import click
from click.shell_completion import get_completion_class


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print a script for tab completion in a shell.

    For bash, put the example below in ~/.bashrc. For zsh, put it in ~/.zshrc, with zsh in place
    of bash. For fish, save the script as ~/.config/fish/completions/nep.fish.

    \b
    Example:
      eval "$(nep completion bash)"
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(ctx.find_root().command, {}, "nep", "_NEP_COMPLETE").source())
