// What this server offers: its noises, properties and methods, and the defaults of a request.

export const offers = JSON.parse(document.querySelector("#offers").textContent);

export const hasBoxes = (data) => Boolean(data?.notes.includes(offers.note_of_boxes));
