"""A small, ordinary training job. Nothing in it knows about cutrail."""

import torch
from torch import nn
from torch.nn import functional


class Classifier(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 64, 3, padding=1)
        self.body = nn.Conv2d(64, 128, 3, stride=2, padding=1)
        self.norm = nn.BatchNorm2d(128)
        self.head = nn.Linear(128, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = self.stem(images).relu()
        x = self.body(x)
        x = self.norm(x).relu()
        return self.head(x.mean((2, 3)))


def main() -> None:
    model = Classifier().cuda()
    optimizer = torch.optim.Adam(model.parameters())
    images, labels = torch.randn(64, 3, 64, 64), torch.randint(10, (64,), device="cuda")
    losses = []
    for _ in range(30):
        batch = images.cuda()
        with torch.autocast("cuda"):
            loss = functional.cross_entropy(model(batch), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())


if __name__ == "__main__":
    main()
