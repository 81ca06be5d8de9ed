"""Variational Bayes for a network with one hidden layer, which predicts a mean and a log sd.

The weights have independent Gaussian posteriors, fitted by Adam on one draw of them for each batch
of rows (Blundell et al. 2015). Each Gaussian prior has the variance that maximises the bound: one
for the weights into the hidden layer, one for its biases, and one for each unit's output weights.
"""

import math

import numpy as np

from causaldir.core.arrays import Floats
from causaldir.core.jit import compile_reduction

HIDDEN_UNIT_COUNT = 50

# The offsets in the weight vector: four blocks of one weight per hidden unit, then two biases.
_SLOPES, _BIASES, _MEAN_WEIGHTS, _SD_WEIGHTS, _MEAN_BIAS = (i * HIDDEN_UNIT_COUNT for i in range(5))
_SD_BIAS = _MEAN_BIAS + 1
WEIGHT_COUNT = _SD_BIAS + 1

_MEAN, _LOG_SD = range(2)  # the rows of the posterior's parameters and of their gradients

_BATCH_SIZE = 64
_MIN_EVALUATION_STEPS = 640
_LEARNING_RATE = 0.03
_WARMUP_STEPS = 50
_MAX_TANH_INPUT = 4.97  # where the approximation of tanh reaches 1
_MAX_LOG_SD = 12
_MAX_Z = 10  # clips the gradient of an outlier
_f32 = np.float32


@compile_reduction
def compute_code_length(x: Floats, y: Floats, initial: Floats, draws: Floats, steps: int) -> float:
    """Compute the negative evidence lower bound of `y` given `x`, in nats, after `steps` updates.

    The rows must be in random order. `initial` holds the posterior's initial means and log sds,
    and each row of `draws` holds a standard normal value for every weight.
    """
    n = len(x)
    posterior = initial.copy()
    moments = np.zeros((2, 2, WEIGHT_COUNT), _f32)
    first_moments, second_moments = moments[0], moments[1]
    gradients = np.empty((2, WEIGHT_COUNT), _f32)
    weights = np.empty(WEIGHT_COUNT, _f32)
    sd = np.empty(WEIGHT_COUNT, _f32)
    prior_variance = np.ones(WEIGHT_COUNT, _f32)
    inputs = np.empty(_BATCH_SIZE, _f32)
    hidden = np.empty((HIDDEN_UNIT_COUNT, _BATCH_SIZE), _f32)
    mean = np.empty(_BATCH_SIZE, _f32)
    log_sd = np.empty(_BATCH_SIZE, _f32)
    evaluation_steps = max(_MIN_EVALUATION_STEPS, n // _BATCH_SIZE + 1)
    total_loss = 0.0

    for step in range(steps + evaluation_steps):
        # The forward pass, with one draw of the weights.
        draw = draws[step % len(draws)]
        first_row = step * _BATCH_SIZE
        for i in range(WEIGHT_COUNT):
            sd[i] = math.exp(posterior[_LOG_SD, i])
            weights[i] = posterior[_MEAN, i] + sd[i] * draw[i]
        for t in range(_BATCH_SIZE):
            inputs[t] = x[(first_row + t) % n]
            mean[t], log_sd[t] = weights[_MEAN_BIAS], weights[_SD_BIAS]
        for h in range(HIDDEN_UNIT_COUNT):
            slope, bias = weights[_SLOPES + h], weights[_BIASES + h]
            mean_weight, sd_weight = weights[_MEAN_WEIGHTS + h], weights[_SD_WEIGHTS + h]
            for t in range(_BATCH_SIZE):
                # Lambert's continued fraction for tanh, which unlike `math.tanh` is vectorised.
                u = min(
                    max(slope * inputs[t] + bias, _f32(-_MAX_TANH_INPUT)), _f32(_MAX_TANH_INPUT)
                )
                s = u * u
                activation = u * (_f32(135135) + s * (_f32(17325) + s * (_f32(378) + s)))
                activation /= _f32(135135) + s * (_f32(62370) + s * (_f32(3150) + s * _f32(28)))
                hidden[h, t] = activation
                mean[t] += mean_weight * activation
                log_sd[t] += sd_weight * activation

        # The loss. `mean` and `log_sd` are overwritten with the gradients of its mean over rows.
        gradients[_MEAN, _MEAN_BIAS] = gradients[_MEAN, _SD_BIAS] = 0
        for t in range(_BATCH_SIZE):
            clipped_log_sd = min(max(log_sd[t], _f32(-_MAX_LOG_SD)), _f32(_MAX_LOG_SD))
            inverse_sd = math.exp(-clipped_log_sd)
            z = (y[(first_row + t) % n] - mean[t]) * inverse_sd
            total_loss += (step >= steps) * (clipped_log_sd + z * z / 2)
            z = min(max(z, _f32(-_MAX_Z)), _f32(_MAX_Z))
            mean[t] = -z * inverse_sd / _BATCH_SIZE
            log_sd[t] = (1 - z * z) / _BATCH_SIZE
            gradients[_MEAN, _MEAN_BIAS] += mean[t]
            gradients[_MEAN, _SD_BIAS] += log_sd[t]
        if step > steps:
            continue

        # The backward pass.
        for h in range(HIDDEN_UNIT_COUNT):
            mean_weight, sd_weight = weights[_MEAN_WEIGHTS + h], weights[_SD_WEIGHTS + h]
            slope_gradient = bias_gradient = mean_gradient = sd_gradient = _f32(0)
            for t in range(_BATCH_SIZE):
                activation = hidden[h, t]
                activation_gradient = mean_weight * mean[t] + sd_weight * log_sd[t]
                delta = activation_gradient * (_f32(1) - activation * activation)
                slope_gradient += delta * inputs[t]
                bias_gradient += delta
                mean_gradient += mean[t] * activation
                sd_gradient += log_sd[t] * activation
            gradients[_MEAN, _SLOPES + h] = slope_gradient
            gradients[_MEAN, _BIASES + h] = bias_gradient
            gradients[_MEAN, _MEAN_WEIGHTS + h] = mean_gradient
            gradients[_MEAN, _SD_WEIGHTS + h] = sd_gradient

        # The optimal prior variance of a group of weights is their mean posterior second moment.
        for i in range(_MEAN_BIAS):
            prior_variance[i] = posterior[_MEAN, i] ** 2 + sd[i] ** 2
        slope_variance = bias_variance = _f32(0)
        for h in range(HIDDEN_UNIT_COUNT):
            slope_variance += prior_variance[_SLOPES + h] / HIDDEN_UNIT_COUNT
            bias_variance += prior_variance[_BIASES + h] / HIDDEN_UNIT_COUNT
        for h in range(HIDDEN_UNIT_COUNT):
            prior_variance[_SLOPES + h] = slope_variance
            prior_variance[_BIASES + h] = bias_variance
            variance = (prior_variance[_MEAN_WEIGHTS + h] + prior_variance[_SD_WEIGHTS + h]) / 2
            prior_variance[_MEAN_WEIGHTS + h] = prior_variance[_SD_WEIGHTS + h] = variance
        if step == steps:
            continue

        # The Adam update. The KL term is annealed, or it would prune units before they are trained.
        kl_weight = _f32(min(3 * step / steps, 1.0) / n)
        warmup = min(step / _WARMUP_STEPS, 1.0)
        rate = _f32(_LEARNING_RATE * warmup * (1 + math.cos(math.pi * step / steps)) / 2)
        for i in range(WEIGHT_COUNT):
            loss_gradient = gradients[_MEAN, i] * sd[i] * draw[i]
            kl_gradient = sd[i] ** 2 / prior_variance[i] - _f32(1)
            gradients[_LOG_SD, i] = loss_gradient + kl_weight * kl_gradient
            gradients[_MEAN, i] += kl_weight * posterior[_MEAN, i] / prior_variance[i]
        for k in range(2):
            for i in range(WEIGHT_COUNT):
                first_moments[k, i] += _f32(0.1) * (gradients[k, i] - first_moments[k, i])
                second_moments[k, i] += _f32(0.01) * (gradients[k, i] ** 2 - second_moments[k, i])
                gradient_rms = math.sqrt(second_moments[k, i]) + _f32(1e-12)
                posterior[k, i] -= rate * first_moments[k, i] / gradient_rms

    kl_divergence = 0.0
    for i in range(WEIGHT_COUNT):
        ratio = (posterior[_MEAN, i] ** 2 + sd[i] ** 2) / prior_variance[i]
        kl_divergence += (math.log(prior_variance[i]) + ratio - 1) / 2 - posterior[_LOG_SD, i]
    mean_loss = total_loss / (evaluation_steps * _BATCH_SIZE)
    return n * (mean_loss + math.log(2 * math.pi) / 2) + kl_divergence
