"""Go's text/template with the Sprig functions, compiled to closures and run under a budget.

Source goes through `lexer` and `parser` to the tree of `syntax`; `statements` and `expressions` turn that into
closures, which call the functions of `builtins` and `sprig` on the values of `values` and pay `budget` for it.
"""

from nfd.rules.template.errors import TemplateError
from nfd.rules.template.template import Template, compile_template

__all__ = ["Template", "TemplateError", "compile_template"]
