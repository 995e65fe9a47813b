"""Model families. Each is a translation of a Hugging Face config and a table of weight names."""

from glassnet.errors import GlassnetError
from glassnet.models.architecture import Architecture
from glassnet.storage.families import bert, gpt2, llama
from glassnet.storage.families.family import FAMILIES, Config, Family

__all__ = ["Config", "Family", "bert", "family_of", "gpt2", "llama", "translate"]

# Settings that any family's config may hold, with the only values that leave the mathematics as is.
ALWAYS: dict[str, list[object]] = {
    "quantization_config": [],
    "auto_map": [],
    "add_cross_attention": [False],
    "pruned_heads": [{}],
}


def family_of(config: Config) -> Family:
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise GlassnetError(
            f"Models of type {kind!r} are not supported. These are: {', '.join(FAMILIES)}."
        )
    return FAMILIES[kind]


def translate(config: Config) -> Architecture:
    family = family_of(config)
    for key, allowed in (ALWAYS | family.fixed).items():
        if config.get(key) not in [None, *allowed]:
            raise GlassnetError(
                f"The config sets {key} to {config[key]!r}. That changes the mathematics in a way "
                "that glassnet does not handle, so the results would be wrong."
            )
    try:
        return family.architecture(config)
    except KeyError as error:
        raise GlassnetError(f"The config lacks the setting {error}.") from None
    except GlassnetError:
        raise
    except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise GlassnetError(f"A setting in the config has an impossible value ({error}).") from None
