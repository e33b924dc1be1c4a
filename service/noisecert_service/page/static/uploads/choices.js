// What the server's schemas offer for the options of models, inputs and training.

export const CHOICES = JSON.parse(document.querySelector("#option-choices").textContent);
