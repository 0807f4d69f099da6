"""A small data-parallel training job, on CPU, in which rank 2 meets a token that the model has no embedding for.

torchrun --nproc-per-node 4 --monitor-interval 3 examples/failing_job.py
"""

import logging

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

VOCABULARY = 1000
STEPS = 100
BAD_RANK, BAD_STEP = 2, 47


def batch(rank: int, step: int) -> torch.Tensor:
    starts = torch.randint(VOCABULARY, (8, 1))
    tokens = (starts + torch.arange(33)) % VOCABULARY
    if (rank, step) == (BAD_RANK, BAD_STEP):
        tokens[3, 20] = VOCABULARY + 1  # this shard was tokenised after a special token had been added
    return tokens


def main() -> None:
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    logging.basicConfig(level=logging.INFO, format=f"%(asctime)s %(levelname)s [rank {rank}] %(message)s")
    logging.info("joined a group of %d", dist.get_world_size())
    torch.manual_seed(rank)
    model = DistributedDataParallel(nn.Sequential(nn.Embedding(VOCABULARY, 64), nn.Linear(64, VOCABULARY)))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    for step in range(1, STEPS + 1):
        tokens = batch(rank, step)
        loss = nn.functional.cross_entropy(model(tokens[:, :-1]).transpose(1, 2), tokens[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if rank == 0:
            logging.info("step %d/%d | loss %.4f", step, STEPS, loss.item())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
