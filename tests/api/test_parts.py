"""The parts that semi-supervised and contrastive methods share."""

import math

import torch
from helpers import close, tensor
from torch import nn

from bench.api import Teacher, contrastive_loss, projection_head, ramp


def test_a_teacher_averages_weights_and_statistics():
    student = nn.BatchNorm1d(1, momentum=1)
    teacher = Teacher(student, decay=0.5)
    student.weight.data.fill_(11)
    student(torch.tensor([[9.0], [11.0]]))
    teacher.update(student)
    assert teacher.network.weight.item() == close(10)
    assert teacher.network.running_mean.item() == close(9)


def test_a_teachers_rate_settles_at_its_decay():
    student = nn.Linear(1, 1)
    student.bias.data.zero_()
    teacher = Teacher(student, decay=0.5)
    for _ in range(9):
        teacher.update(student)
    student.bias.data.fill_(1)
    teacher.update(student)
    assert teacher.network.bias.item() == close(0.5)


def test_a_teachers_own_passes_leave_its_statistics_alone():
    teacher = Teacher(nn.BatchNorm1d(1))
    nn.Sequential(teacher).train()
    assert not teacher(torch.tensor([[9.0], [11.0]])).requires_grad
    assert teacher.network.running_mean.item() == 0


def test_the_contrastive_loss_leaves_out_the_anchor_itself():
    anchor, others = tensor(1, 0)[None], torch.stack([tensor(1, 0), tensor(0, 1)])
    loss = contrastive_loss(anchor, others, tensor(1, 1, 0)[None], temperature=0.5)
    assert loss == close(math.log(1 + math.exp(-2)))


def test_a_ramp_rises_to_one_and_stays_there():
    assert [ramp(progress) for progress in (0, 0.5, 1, 3)] == close([0.006738, 0.286505, 1, 1])


def test_a_projection_head_has_the_width_that_is_asked_for():
    assert projection_head(6, 3)(torch.zeros(2, 6)).shape == (2, 3)
