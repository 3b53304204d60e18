import click
from click.shell_completion import get_completion_class


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes nep in a shell.

    Put the line below in ~/.bashrc, or its like in ~/.zshrc. For fish, save the script as
    ~/.config/fish/completions/nep.fish.

    \b
    Example:
      eval "$(nep completion bash)"
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(ctx.find_root().command, {}, "nep", "_NEP_COMPLETE").source())
