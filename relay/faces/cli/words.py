"""Telling a message's text from the options around it."""

import click

from relay.errors import UsageError


class TextCommand(click.Command):
    """A command that ends in TEXT, where only its own long options count as options.

    Options may stand before the text, or after a text that is one argument.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        arranged = args if ctx.resilient_parsing else self._arrange(args)
        return super().parse_args(ctx, arranged)

    def _arrange(self, args: list[str]) -> list[str]:
        """Return the options, then `--`, then the names and the text."""
        takes_value = {
            name: not param.is_flag
            for param in self.params
            if isinstance(param, click.Option)
            for name in param.opts
        }
        names = sum(isinstance(param, click.Argument) for param in self.params) - 1
        options: list[str] = []
        words: list[str] = []
        amid_text = None
        rest = iter(args)
        for word in rest:
            name, equals, _ = word.partition("=")
            if word == "--" and len(words) <= names:
                words += rest
            elif name in takes_value and (takes_value[name] or not equals):
                amid_text = amid_text or (name if len(words) > names else None)
                options.append(word)
                if takes_value[name] and not equals:
                    value = next(rest, None)
                    if value is None:
                        raise UsageError(f"{name} needs a value. If it is text, put -- before it.")
                    options.append(value)
            elif word.startswith("-") and len(words) < names:
                options.append(word)  # --help, or a mistake that click will name.
            else:
                words.append(word)
        if amid_text and len(words) > names + 1:
            raise UsageError(
                f"{amid_text} stands among the words of the text, so it could be either, and "
                "nothing was sent. Put options first, and -- before a text that contains one."
            )
        return [*options, "--", *words]
