from .api.display import figures as figures, report as report, show as show
from .api.networks import evaluate as evaluate, explain as explain
from .api.storing import load as load, resume as resume, save as save
from .api.tracing import trace as trace
from .api.training import fit as fit, train as train, trainer as trainer
from .core.arithmetic import cos as cos, erf as erf, exp as exp, log as log, sin as sin, sqrt as sqrt, stop_gradient as stop_gradient, where as where
from .core.functions import concatenate as concatenate, maximum as maximum, minimum as minimum
from .core.module import Module as Module
from .core.names import named as named
from .core.tensor import Tensor as Tensor
from .core.trace import Trace as Trace
from .data.dataset import Dataset as Dataset, Examples as Examples
from .data.sources import load_data as load_data
from .errors import GlassnetError as GlassnetError
from .models.network import Network as Network
from .models.neuron import Neuron as Neuron
from .nn.activations import gelu as gelu, identity as identity, leaky_relu as leaky_relu, log_softmax as log_softmax, relu as relu, sigmoid as sigmoid, silu as silu, softmax as softmax, step as step, tanh as tanh
from .nn.costs import binary_cross_entropy as binary_cross_entropy, cross_entropy as cross_entropy, quadratic as quadratic
from .nn.layers import Layer as Layer
from .training.history import History as History
from .training.optimizers import AdamW as AdamW, GradientDescent as GradientDescent, Momentum as Momentum, Optimizer as Optimizer
from .training.recipe import Recipe as Recipe
from .training.trainer import DivergedError as DivergedError, Trainer as Trainer

__version__: str
