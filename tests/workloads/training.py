"""training.py leak|fixed: trains a small model on the CPU until its input ends."""
import select
import sys

import torch

torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
losses = []


def forward(batch):
    return model(batch).pow(2).mean()


def step():
    loss = forward(torch.randn(256, 256))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if sys.argv[1] == "leak":
        losses.append(loss)


step()
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    step()
