"""The public names of the current code, in the form of a release's `public_names.json`."""

import ast
import json
import pkgutil
import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import typer
from pydantic import BaseModel

from app.cli.main import cli
from app.dashboard.layout import NEW_TERRITORY_PATH
from app.dashboard.routing import PAGES
from app.tasks.registry import TASKS
from app.web.errors import STATUS_BY_CODE

NAMES_FILE_NAME = "public_names.json"
SOURCE_DIRECTORY = Path(__file__).parents[2] / "app"
LANGUAGE_CODE_FUNCTION = "use_language"


def list_schema_variants(schema, components):
    """Return `schema` and the schemas that it refers to by `$ref`, `anyOf` or `allOf`."""
    children = [*schema.get("anyOf", []), *schema.get("allOf", [])]
    if "$ref" in schema:
        children.append(components[schema["$ref"].rpartition("/")[2]])
    variants = [schema]
    for child in children:
        variants += list_schema_variants(child, components)
    return variants


def describe_operation(operation, components):
    """Return the `path` and `query` parameters with their choices, and the `body` fields."""
    names = {}
    for parameter in operation.get("parameters", []):
        variants = list_schema_variants(parameter["schema"], components)
        choices = [choice for variant in variants for choice in variant.get("enum", [])]
        names.setdefault(parameter["in"], {})[parameter["name"]] = choices
    for content in operation.get("requestBody", {}).get("content", {}).values():
        variants = list_schema_variants(content["schema"], components)
        names["body"] = [field for variant in variants for field in variant.get("properties", {})]
    return names


def describe_api(client):
    document = client.get("/openapi.json").raise_for_status().json()
    components = document["components"]["schemas"]
    return {
        f"{method.upper()} {path}": describe_operation(operation, components)
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    }


def list_option_choices(option, context):
    """Return the choices that `--help` prints for `option`, as in `<rows|days>`."""
    usage, _ = option.get_help_record(context) or ("", "")
    match = re.search(r"\w+(\|\w+)+", usage)
    return match[0].split("|") if match else []


def describe_commands(command=None, name="galegrid"):
    """Return the arguments and options of `command` and its subcommands, by command line."""
    command = command or typer.main.get_command(cli)
    context = typer.Context(command)
    arguments = []
    options = {}
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            label = parameter.metavar or parameter.name.upper()
            arguments.append(f"{len(arguments) + 1}: {label}")
        else:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                options[flag] = list_option_choices(parameter, context)
    commands = {name: {"arguments": arguments, "options": options}}
    for subcommand_name, subcommand in getattr(command, "commands", {}).items():
        commands |= describe_commands(subcommand, f"{name} {subcommand_name}")
    return commands


def list_page_paths():
    return [*(page.path for page in PAGES), NEW_TERRITORY_PATH]


def list_metric_names(client):
    text = client.get(client.base_url.join("/metrics")).raise_for_status().text
    return re.findall(r"^# TYPE (galegrid_\w+)(?<!_created) ", text, re.MULTILINE)


def describe_json_models():
    """Return the JSON keys of each pydantic model that is stored, sent or read from settings."""
    keys_by_model = {}
    for module_info in pkgutil.walk_packages([SOURCE_DIRECTORY], "app."):
        if re.search(r"\.(__main__|dashboard|pages)\b", module_info.name):
            continue
        for name, value in vars(import_module(module_info.name)).items():
            is_model = isinstance(value, type) and issubclass(value, BaseModel)
            if is_model and value.__module__ == module_info.name and name.isalnum():
                keys = [field.alias or key for key, field in value.model_fields.items()]
                keys_by_model[f"{module_info.name}.{name}"] = keys
    return keys_by_model


def list_source_nodes():
    paths = SOURCE_DIRECTORY.rglob("*.py")
    return [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]


def _index_code_parameters(nodes):
    """Return the position of the parameter `code`, by the name of each function or class."""
    functions = [(node.name, node) for node in nodes if isinstance(node, ast.FunctionDef)]
    functions += [
        (node.name, method)
        for node in nodes
        if isinstance(node, ast.ClassDef)
        for method in node.body
        if getattr(method, "name", None) == "__init__"
    ]
    indices = {"NotFoundError": 0}
    for name, function in functions:
        parameter_names = [item.arg for item in function.args.args if item.arg != "self"]
        if "code" in parameter_names and name != LANGUAGE_CODE_FUNCTION:
            indices[name] = parameter_names.index("code")
    return indices


def _list_strings(node):
    """Return the values of `node`, if it is a string literal or a conditional of them."""
    if isinstance(node, ast.IfExp):
        return _list_strings(node.body) + _list_strings(node.orelse)
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def list_error_codes():
    """Return the strings that are an error's or a prompt's code, as a literal or by a name."""
    nodes = list_source_nodes()
    indices = _index_code_parameters(nodes)
    strings_by_name = defaultdict(list)
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            strings_by_name[node.targets[0].id] += _list_strings(node.value)
    codes = set(STATUS_BY_CODE)
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        index = indices.get(getattr(call.func, "id", None) or getattr(call.func, "attr", None))
        if index is not None and index < len(call.args):
            argument = call.args[index]
            codes.update(_list_strings(argument), strings_by_name[ast.unparse(argument)])
    return sorted(filter(None, codes))


def write_public_names(context, client, output_directory):
    names = {
        "api": describe_api(client),
        "cli": describe_commands(),
        "methods": {task.name: list(task.estimators.names) for task in TASKS},
        "file_kinds": sorted(file_type.name for file_type in context.file_types),
        "error_codes": list_error_codes(),
        "page_paths": list_page_paths(),
        "metrics": list_metric_names(client),
        "json_models": describe_json_models(),
    }
    (output_directory / NAMES_FILE_NAME).write_text(json.dumps(names, indent=1) + "\n", "utf-8")
